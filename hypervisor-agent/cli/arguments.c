#include "cli/arguments.h"

#include "app/text.h"
#include "host/host.h"

#include <assert.h>
#include <getopt.h>
#include <string.h>

#define MAX_OPTIONS 64

/* What getopt_long returns. */
enum { OPERAND = 1, FIRST_OPTION = 256 };

struct option_table {
    struct option names[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + sizeof "-h"];
};

static void list_options(const struct command *command, struct option_table *table)
{
    /* The "-" keeps the words in order, so the table grows once the command is known. */
    *table = (struct option_table){.letters = "-h"};
    char *letters = strchr(table->letters, '\0');
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        assert(i < MAX_OPTIONS);
        int has_value = option->placeholder ? required_argument : no_argument;
        table->names[i] = (struct option){option->name, has_value, NULL, FIRST_OPTION + i};
        if (option->letter)
            *letters++ = option->letter;
        if (option->letter && has_value)
            *letters++ = ':';
    }
}

/* The option that getopt_long means by a number or a letter, or NULL. */
static const struct command_option *find_option(const struct command *command, int found)
{
    const struct command_option *option;
    for (size_t i = 0; found && (option = command_option(command, i)); i++)
        if (found == (int)(FIRST_OPTION + i) || found == option->letter)
            return option;
    return NULL;
}

static void add_word(struct words *words, const char *word, size_t most)
{
    if (!words->items)
        words->items = host_calloc(most, sizeof *words->items);
    words->items[words->count++] = word;
}

static bool take_operand(struct arguments *arguments, const char *word, int argc)
{
    if (!arguments->command)
        return (arguments->command = command_find(word));
    add_word(&arguments->operands, word, argc);
    return true;
}

static void take_option(const struct command_option *option, const char *value, int argc)
{
    if (option->flag)
        *option->flag = true;
    else if (option->list)
        add_word(option->list, value, argc);
    else
        *option->text = value;
}

static bool reject_option(const struct command *command, const char *word)
{
    const struct command_option *option = find_option(command, optopt);
    if (option) {
        if (option->placeholder)
            return text_complain("--%s needs a value; write --%s %s", option->name, option->name,
                                 option->placeholder);
        return text_complain("--%s takes no value; write it alone", option->name);
    }
    if (!command)
        return text_complain("unknown option " TEXT_QUOTED "; name the command first (see 'sure "
                             "help')",
                             word);
    const char *name = word + strspn(word, "-");
    struct text_nearest nearest = {.typed = strndupa(name, strcspn(name, "="))};
    for (size_t i = 0; (option = command_option(command, i)); i++)
        text_offer(&nearest, option->name);
    return text_complain("unknown option " TEXT_QUOTED
                         "; the nearest is '--%s' (see 'sure help %s')",
                         word, nearest.best, command->name);
}

static bool check_operands(const struct command *command, struct words operands)
{
    if (operands.count < command->min_operands)
        return text_complain("an argument is missing; write 'sure %s %s'", command->name,
                             command->operands);
    if (operands.count > command->max_operands)
        return text_complain("unexpected argument " TEXT_QUOTED "; see 'sure help %s'",
                             operands.items[command->max_operands], command->name);
    return true;
}

bool arguments_parse(struct arguments *arguments, int argc, char **argv)
{
    *arguments = (struct arguments){0};
    opterr = 0;
    for (;;) {
        struct option_table table;
        list_options(arguments->command, &table);
        const char *word = argv[optind];
        int found = getopt_long(argc, argv, table.letters, table.names, NULL);
        if (found == -1)
            break;
        const struct command_option *option = find_option(arguments->command, found);
        if (found == 'h')
            command_wants_help = true;
        else if (option)
            take_option(option, optarg, argc);
        else if (found != OPERAND)
            return reject_option(arguments->command, word);
        else if (!take_operand(arguments, optarg, argc))
            return false;
    }
    for (; optind < argc; optind++) /* after a "--" */
        if (!take_operand(arguments, argv[optind], argc))
            return false;
    return !arguments->command || command_wants_help ||
           check_operands(arguments->command, arguments->operands);
}
