#pragma once

#define SURE_VERSION "0.1.0"
