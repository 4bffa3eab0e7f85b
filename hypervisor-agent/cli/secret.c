/* sure secret. Without a node it writes the ledger itself. */
#include "abi/bounds.h"
#include "app/files.h"
#include "app/name.h"
#include "app/record.h"
#include "app/text.h"
#include "cli/command.h"
#include "cli/control.h"
#include "cli/deploy.h"
#include "cli/state.h"
#include "state/dossier.h"
#include "state/ledger.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_VALUE_KIB 64

static const char *read_value(void)
{
    static char *text;
    size_t size = 0;
    int error = 0;
    if (isatty(STDIN_FILENO))
        size = (text = getpass("Value: ")) ? strlen(text) : 0;
    else
        error = files_read(STDIN_FILENO, MAX_VALUE_KIB * SURE_KIB, &text, &size);
    const char *value = size && strlen(text) == size ? files_trim(text) : NULL;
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

static json_t *stored_dossier(const char *app)
{
    json_t *dossiers = state_full_path() && ledger_open(state_full_path()) ? ledger_read() : NULL;
    json_t *dossier = json_incref(json_object_get(dossiers, app));
    json_decref(dossiers);
    return dossiers && !dossier ? json_object() : dossier;
}

static bool change(const char *app, const char *name, const char *escaped)
{
    if (control_is_there())
        return deploy_announce(control_ask(json_pack("{ss ss ss ss*}", "command", "secret", "app",
                                                     app, "name", name, "value", escaped)));
    json_t *dossier = state_lock() >= 0 ? stored_dossier(app) : NULL;
    bool ok =
        dossier &&
        (!json_object_get(dossier, DOSSIER_REVISION) ||
         text_complain("%s belongs to a cluster; start this node first, or use another", app)) &&
        dossier_set_secret(dossier, app, name, escaped) && ledger_write(app, dossier);
    json_decref(dossier);
    return ok;
}

static bool set(const char *app, const char *name)
{
    const char *value = read_value();
    char *escaped = value ? record_escape(value) : NULL;
    bool ok = escaped && change(app, name, escaped);
    free(escaped);
    return ok;
}

static bool remove_one(const char *app, const char *name)
{
    return change(app, name, NULL);
}

static bool list(const char *app, const char *unused)
{
    (void)unused;
    json_t *dossier = stored_dossier(app), *value;
    const char *name;
    json_object_foreach (json_object_get(dossier, DOSSIER_SECRETS), name, value)
        puts(name);
    json_decref(dossier);
    return dossier;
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
        return action(app, name) ? EXIT_SUCCESS : EXIT_FAILURE;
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
