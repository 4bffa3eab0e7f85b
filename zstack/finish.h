#pragma once

/* Has the gateway exit as soon as no request is open. The agent decides how long to wait. */
void finish_and_exit(void);
