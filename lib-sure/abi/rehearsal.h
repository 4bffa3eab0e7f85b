/*
 * A VM's first touch of each page is dear, so a monitor that waits for a function lets the runtime
 * touch its own. It starts at the runtime's entry, in ring 3, with this seat and with only the
 * runtime mapped. It ends by ringing the same seat, and may then be started at GUEST_ENTRY as
 * usual.
 */
#pragma once

#include "abi/guest.h"

#define GUEST_REHEARSAL_SEAT 0xffff

/* (R) An array of addresses to read, which ends with 0. */
#define GUEST_REHEARSAL (GUEST_KERNEL + 0x7000)
#define GUEST_REHEARSAL_MAX 64
#define GUEST_REHEARSAL_WRITE 1UL /* in an address: write back what is there */
