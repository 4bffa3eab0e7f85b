/* The services that the gateway answers itself. */
#include "outbound/service.h"
#include "plane/builtin.h"

const struct builtin *const builtins[SERVICE_KINDS] = {
    [SERVICE_URL] = &outbound_service,
    [SERVICE_INSTANCE] = NULL,
    [SERVICE_STORE] = &builtin_store,
    [SERVICE_EXPORT] = &builtin_export,
};
