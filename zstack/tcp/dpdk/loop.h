/* The stack's place in the event loop: when it receives, tells protocols, sends and sleeps. */
#pragma once

/* Has the carrier and the port flushed, after the callbacks that are now due. */
void loop_flush_soon(void);
/* Has the carrier's `ready` callbacks run before the loop next sleeps. */
void loop_stay_awake(void);
