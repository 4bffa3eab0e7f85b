/* What answers a service's requests. All but the first are inside the gateway: see builtin.h. */
#pragma once

enum service_kind {
    SERVICE_INSTANCE,
    SERVICE_STORE,
    SERVICE_URL,
    SERVICE_EXPORT, /* an app's subscribers outside */
    SERVICE_KINDS,
};
