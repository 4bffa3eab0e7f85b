/* Whether more threads would help this process. */
#pragma once

/*
 * How many cores it could use besides one: none unless it has lately kept about one busy, and then
 * those that it has used or that were idle. Cheap enough for every turn of the loop.
 */
unsigned spare_cores(void);

/* The same from what a period showed, in cores. */
unsigned spare_cores_given(double used, double idle);
