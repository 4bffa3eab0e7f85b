/* Config.uk brings SURE's options into Unikraft's configuration. */
#pragma once

#include <uk/config.h>
