/* CoAP at the gateway: a request becomes an exchange with the function that has its route. */
#pragma once

#include <stdbool.h>

/* Serves at the address of the agent's bound socket while the process runs. 0 or -errno. */
int coap_listener_open(int reservation, bool has_dtls);
