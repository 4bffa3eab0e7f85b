#pragma once

/* The phrase that follows a status code; empty for a code that has none. */
const char *http_reason(int status);
