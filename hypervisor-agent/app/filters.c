#include "app/filters.h"

#include "app/text.h"

size_t filters_setting(const struct app_function *function, uint32_t place,
                       struct sure_setting *setting)
{
    const char *name;
    const struct sidecar_filter *filter = sidecar_filter_at(place, &name);
    size_t size = 0, length = strlen(name);
    setting->filter = place;
    for (size_t i = 0; filter->configure && i < function->filter_count; i++) {
        const char *pair = function->filters[i];
        if (strncmp(pair, name, length) != 0 || pair[length] != '=')
            continue;
        size_t more = strlen(pair + length + 1) + 1;
        if (more == 1 || size + more > SURE_MAX_SETTING)
            return 0;
        memcpy(setting->texts + size, pair + length + 1, more);
        size += more;
    }
    return size;
}

bool filters_are_known(const struct app_function *function)
{
    size_t taken = 0;
    const char *name;
    struct sure_setting setting;
    for (uint32_t place = 0; sidecar_filter_at(place, &name); place++)
        for (size_t i = filters_setting(function, place, &setting); i--;)
            taken += !setting.texts[i];
    return taken == function->filter_count ||
           text_complain("the function %s has a filter that this build of sure lacks; turn it on "
                         "with 'make menuconfig', or take it out of `filters`",
                         function->name);
}
