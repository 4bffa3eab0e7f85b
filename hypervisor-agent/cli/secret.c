/* sure secret. It writes the ledger itself, so that it works before there is a node. */
#include "abi/bounds.h"
#include "app/files.h"
#include "app/name.h"
#include "app/record.h"
#include "app/text.h"
#include "cli/command.h"
#include "cli/control.h"
#include "cli/deploy.h"
#include "cli/state.h"
#include "state/ledger.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_VALUE_KIB 64
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Without what an editor or `echo` puts around it. */
static const char *trimmed(char *text, size_t size)
{
    if (size && text[size - 1] == '\n')
        text[size - 1 - (size > 1 && text[size - 2] == '\r')] = 0;
    return strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? text
                                                                   : text + strlen(BYTE_ORDER_MARK);
}

static const char *read_value(void)
{
    static char *text;
    size_t size = 0;
    int error = 0;
    if (isatty(STDIN_FILENO))
        size = (text = getpass("Value: ")) ? strlen(text) : 0;
    else
        error = files_read(STDIN_FILENO, MAX_VALUE_KIB * SURE_KIB, &text, &size);
    const char *value = size && strlen(text) == size ? trimmed(text, size) : NULL;
    if (error == -EFBIG)
        text_complain("the value is too large; keep it to %dKiB", MAX_VALUE_KIB);
    else if (error)
        text_complain("cannot read the value from standard input: %s", strerror(-error));
    else if (size && !value)
        text_complain(
            "the value holds a NUL, which no environment variable can; encode it, as with base64");
    else if (!value || !*value)
        text_complain("the value is empty; give it on standard input");
    else
        return value;
    return NULL;
}

static bool set(const char *app, const char *name)
{
    const char *value = read_value();
    if (!value || !ledger_set_secret(app, name, value))
        return false;
    return !control_is_there() ||
           deploy_announce(control_ask(
               json_pack("{ss ss ss}", "command", "secret", "app", app, "name", name))) ||
           text_complain(
               "the new value is stored, but %s does not run with it; set it again, or deploy",
               app);
}

static bool is_in_use(const char *app, const char *name)
{
    json_t *versions = ledger_versions(app);
    const char *newest = json_string_value(json_array_get(json_array_get(versions, 0), 1));
    json_t *record = newest ? json_loads(newest, 0, NULL) : NULL, *function, *listed;
    size_t i, n;
    bool found = false;
    json_array_foreach (json_object_get(record, RECORD_FUNCTIONS), i, function)
        json_array_foreach (json_object_get(function, RECORD_SECRETS), n, listed)
            found |= json_is_string(listed) && !strcmp(json_string_value(listed), name);
    json_decref(record);
    json_decref(versions);
    return found;
}

static bool remove_one(const char *app, const char *name)
{
    json_t *secrets = ledger_secrets(app);
    bool exists = json_object_get(secrets, name);
    json_decref(secrets);
    if (!exists)
        return secrets &&
               text_complain("%s has no secret %s; see 'sure secret list %s'", app, name, app);
    if (is_in_use(app, name))
        return text_complain("%s could not start again without %s; first deploy it without that",
                             app, name);
    return ledger_set_secret(app, name, NULL);
}

static bool list(const char *app, const char *unused)
{
    (void)unused;
    json_t *secrets = ledger_secrets(app), *value;
    const char *name;
    json_object_foreach (secrets, name, value)
        puts(name);
    json_decref(secrets);
    return secrets;
}

static int run(struct words operands)
{
    const char *verb = operands.items[0], *app = operands.items[1];
    const char *name = operands.count > 2 ? operands.items[2] : NULL;
    bool (*action)(const char *, const char *) = !strcmp(verb, "set")    ? set
                                                 : !strcmp(verb, "rm")   ? remove_one
                                                 : !strcmp(verb, "list") ? list
                                                                         : NULL;
    /* Nothing here is quoted, since it may be a value. */
    bool is_well_formed =
        action && operands.count == (action == list ? 2 : 3) && name_is_valid(&name_of_app, app);
    if (!is_well_formed)
        text_complain("write 'sure secret set APP NAME' with the value on standard input, "
                      "'sure secret rm APP NAME' or 'sure secret list APP'");
    else if (name && !name_is_variable(name))
        text_complain("a secret's name is not valid; " NAME_OF_SECRET_ADVICE);
    else
        return state_full_path() && ledger_open(state_full_path()) && action(app, name)
                   ? EXIT_SUCCESS
                   : EXIT_FAILURE;
    return COMMAND_EXIT_USAGE;
}

const struct command command_secret = {
    .name = "secret",
    .operands = "set|rm|list APP [NAME]",
    .summary = "Keep an app's secrets; a value comes on standard input",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .run = run,
};
