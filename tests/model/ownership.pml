/*
 * The ownership protocol of core/pool.h, as core/link.c and caller.c use it. A sender passes
 * buffers of one or two steps to a receiver, either may die at any step, and the agent sweeps and
 * trims meanwhile. No step has two holders, a buffer holds the bytes of its own message, a step
 * that is said to be clean is, and in the end all are free.
 */

#define STEPS 3
#define MESSAGES 2

#define NOBODY 0
#define AGENT 1
#define SENDER 2
#define RECEIVER 3

/* A word is an owner and either the name of an offer or, without an owner, one of these. */
#define NEVER_USED 0
#define ZEROED 1
#define FREED 2
#define FREED_LONG_AGO 3
#define WORD(owner, offer) ((owner) * 4 + (offer))
#define OWNER(word) ((word) / 4)
#ifdef FLAW_OFFERS_ON_A_LINK_LOOK_ALIKE
#define OFFER(message) WORD(SENDER, 1)
#else
#define OFFER(message) WORD(SENDER, 1 + message)
#endif

byte words[STEPS];
byte first[MESSAGES], count[MESSAGES], published, consumed; /* the ring */
byte dead;
bool link_down;

/* What the members believe, and what the steps hold: 0, or 1 + a message. */
byte holder[STEPS], bytes[STEPS];

#define each(from, length) for (i : from .. from + length - 1)

inline change_span(from, length, old, new)
{
    done = 0;
    do
    :: atomic { done < length && words[from + done] == old -> words[from + done] = new; done++ }
    :: else -> break
    od
}

inline release(from, length)
{
    change_span(from, length, WORD(self, 0), FREED)
}

inline hold(message)
{
    d_step {
        each(first[message], count[message]) {
            assert(!holder[i] && words[i] == WORD(self, 0) && bytes[i] == 1 + message);
            holder[i] = self
        }
        i = 0
    }
}

inline let_go(message)
{
    d_step {
        each(first[message], count[message]) {
            assert(holder[i] == self && words[i] == WORD(self, 0) && bytes[i] == 1 + message);
            holder[i] = NOBODY
        }
        i = 0
    }
}

/* Takes an offer, uses the buffer and frees it. */
inline take(message)
{
    change_span(first[message], count[message], OFFER(message), WORD(self, 0));
    taken = done;
    if
    :: taken == count[message] -> hold(message); let_go(message)
    :: else ->
        assert(dead);
#ifdef FLAW_HALF_A_BUFFER_IS_KEPT
        taken = 0
#endif
    fi;
    release(first[message], taken)
}

inline sweep(wanted)
{
    step = 0;
    do
    :: atomic { step < STEPS && words[step] != NEVER_USED -> value = words[step] }
        atomic {
            words[step] = (wanted && words[step] == value -> FREED : words[step]);
            value = 0;
            step++
        }
    :: else -> break
    od
}

/* Leaves `taken` at `length` if it has claimed that many steps from `step` on. */
inline claim(length)
{
    step = 0;
    taken = 0;
    do
    :: atomic { taken < length && step + length <= STEPS -> value = words[step + taken] }
        if
        :: atomic {
            !OWNER(value) && words[step + taken] == value ->
            words[step + taken] = WORD(self, 0);
            assert(value > ZEROED || !bytes[step + taken]);
            value = 0;
            taken++
           }
        :: else -> release(step, taken); atomic { value = 0; taken = 0; step++ }
        fi
    :: else -> break
    od
}

active proctype sender() provided (dead != SENDER)
{
    byte self = SENDER, size, step, value, done, taken, i, message;
    do
    :: published < MESSAGES && !link_down ->
        select (size : 1 .. 2);
        claim(size);
        if
        :: taken == size ->
            d_step {
                first[published] = step;
                count[published] = size;
                each(step, size) { bytes[i] = 1 + published }
            }
            hold(published);
            let_go(published);
            change_span(step, size, WORD(self, 0), OFFER(published));
            published++
        :: else
        fi
    :: link_down -> break
    od;

    for (message : consumed .. published - 1) { take(message) }
#ifndef FLAW_NO_SWEEP_OF_OFFERS
    sweep(OWNER(value) == self && value != WORD(self, 0))
#endif
}

active proctype receiver() provided (dead != RECEIVER)
{
    byte self = RECEIVER, done, taken, i;
    do
    :: consumed < published -> take(consumed); consumed++
    od
}

inline trim()
{
    for (step : 0 .. STEPS - 1) {
        if
        :: atomic { words[step] == FREED -> words[step] = FREED_LONG_AGO }
#ifdef FLAW_TRIM_ERASES_WHAT_IT_DOES_NOT_OWN
        :: words[step] == FREED_LONG_AGO -> bytes[step] = 0
#else
        :: atomic { words[step] == FREED_LONG_AGO -> words[step] = WORD(AGENT, 0) }
            bytes[step] = 0;
            words[step] = ZEROED
#endif
        :: else
        fi
    }
}

active proctype agent()
{
    byte step, value, trims, i;
    do
    :: trims < 2 -> trim(); trims++
    :: dead && !link_down ->
#ifndef FLAW_NO_SWEEP_OF_THE_DEAD
        sweep(OWNER(value) == dead);
#endif
        link_down = true
    :: timeout -> break
    od;
    each(0, STEPS) { assert(!OWNER(words[i])) }
}

active proctype fate()
{
    byte i;
    atomic {
        if
        :: dead = SENDER
        :: dead = RECEIVER
        :: skip
        fi;
        each(0, STEPS) { holder[i] = (holder[i] == dead -> NOBODY : holder[i]) }
    }
}
