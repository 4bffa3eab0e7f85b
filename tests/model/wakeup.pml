/*
 * The wake-up protocol of core/link.h and core/ring.h, as runtime/gate.c and idle.c drive it, on a
 * processor with x86's store buffers. A writer sends more than its ring holds, and a second waker
 * of the same reader may die at any step. Nobody may be left asleep while there is work for it.
 */

#define RING 3
#define LARGE 2 /* the size of an operation's message */
#define SMALL 1 /* and of an error, which the runtime sends by itself */
#define OPERATIONS 2

#define WRITER 0
#define READER 1
#define MORTAL 2

/* Shared memory. Nobody reads back what it stored, so a load never looks in a store buffer. */
#define SLEEP(member) member
#define WRITTEN 2
#define CONSUMED 3
#define WANTS_ROOM 4
byte memory[5];
chan stores[3] = [3] of { byte, byte };
bool doorbell[2];

byte pending = OPERATIONS, written, consumed;
bool mortal_lives = true;

mtype = { WORKING, ARMED };

#define store(address, value) stores[self] ! address, value
#define fence() empty(stores[self])

inline wake(peer)
{
    atomic {
        if
        :: memory[SLEEP(peer)] && memory[SLEEP(peer)] != rung -> rung = memory[SLEEP(peer)]
        :: else -> goto woken
        fi
    }
#ifdef FLAW_WAKER_CLEARS_THE_FLAG
    store(SLEEP(peer), 0);
#endif
    doorbell[peer] = true;
woken:
    skip
}

inline flush_fence()
{
#ifdef FLAW_NO_FENCE_IN_FLUSH
    skip
#else
    fence()
#endif
}

inline idle_wait()
{
    if
    :: atomic {
        state == WORKING ->
#ifdef FLAW_SAME_NUMBER_FOR_EACH_SLEEP
        sleeps = 1;
#else
        sleeps++;
#endif
        store(SLEEP(self), sleeps);
        state = ARMED
       }
#ifndef FLAW_NO_FENCE_IN_ARM
       fence()
#endif
    :: atomic { state == ARMED && doorbell[self] -> doorbell[self] = false; idle_end() }
    fi
}

inline idle_end()
{
    if
    :: state == ARMED -> store(SLEEP(self), 0); state = WORKING
    :: else
    fi
}

inline want_room(wanted)
{
    atomic { wants_room = wanted; store(WANTS_ROOM, wanted) }
#ifndef FLAW_NO_FENCE_AFTER_THE_WISH
    fence()
#endif
}

#define has_room(size) (written + size - memory[CONSUMED] <= RING)

inline reserve(size)
{
    wrote = has_room(size);
    if
    :: !wrote && !wants_room -> want_room(true); wrote = has_room(size)
    :: else
    fi;
    if
    :: wrote && wants_room -> want_room(false)
    :: else
    fi;
    written = written + wrote * size
}

active proctype writer()
{
    byte self = WRITER, sleeps, rung;
    mtype state = WORKING;
    bool wants_room, wrote, sent_error;
    do
    :: pending ->
        reserve(LARGE);
        if
        :: atomic { wrote -> pending--; idle_end() }
        :: atomic { !wrote && !sent_error -> sent_error = true }
           /* It overtakes the operation, and so withdraws its wish for room. */
           reserve(SMALL);
#ifndef FLAW_SLEEPS_AFTER_AN_ERROR
           if
           :: wrote -> idle_end()
           :: else
           fi
#endif
        :: !wrote
        fi;
        if
        :: wrote -> store(WRITTEN, written); flush_fence(); wake(READER)
        :: else
        fi;
        if
        :: wrote && state == WORKING
        :: true -> idle_wait() /* the gateway arms before every pass */
        fi
    od
}

active proctype reader()
{
    byte self = READER, sleeps, rung;
    mtype state = WORKING;
    do
    :: atomic { consumed < memory[WRITTEN] -> consumed = memory[WRITTEN] }
        store(CONSUMED, consumed);
        flush_fence();
        if
        :: memory[WANTS_ROOM] -> wake(WRITER)
        :: else
        fi;
        idle_end()
    :: else -> idle_wait()
    od
}

active proctype mortal() provided (mortal_lives)
{
    byte self = MORTAL, rung;
    wake(READER)
}

active proctype machine()
{
    byte address, value;
    do
    :: atomic {
        if
        :: stores[WRITER] ? address, value
        :: stores[READER] ? address, value
        :: stores[MORTAL] ? address, value
        fi;
        memory[address] = value;
        address = 0;
        value = 0
       }
    :: atomic { mortal_lives -> mortal_lives = false }
    :: timeout -> break
    od;
    assert(!pending && consumed == written)
}
