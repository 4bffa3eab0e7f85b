/* Publishes the CloudEvents that are posted to /.sure/events. */
#pragma once

#include "http/request.h"

extern const struct http_desk events_intake;
