/* Doorbells are the seats' eventfds, and the timer is a timerfd. Both keep a wake-up until read. */
#include "platform/native/native.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

static int doorbells[SURE_CELLS]; /* by seat; 0 until the agent has passed it */
static int timer;

int doorbell_start(uint32_t seat)
{
    doorbells[SURE_AGENT_SEAT] = NATIVE_AGENT_DOORBELL;
    doorbells[seat] = NATIVE_OWN_DOORBELL;
    timer = (int)SYSCALL(timerfd_create, CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    return timer < 0 ? timer : 0;
}

/* Returns false if none is waiting. */
static bool receive_doorbell(void)
{
    uint32_t seat = 0;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } rights;
    struct iovec data = {&seat, sizeof seat};
    struct msghdr packet = {
        .msg_iov = &data,
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = sizeof rights,
    };
    long size = SYSCALL(recvmsg, NATIVE_CHANNEL, (long)&packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size == -EAGAIN)
        return false;
    if (size != sizeof seat || seat >= SURE_CELLS || !packet.msg_controllen)
        runtime_die("it could not take a doorbell from the agent");
    __builtin_memcpy(&doorbells[seat], CMSG_DATA(&rights.header), sizeof(int));
    return true;
}

/* The agent passes a seat's doorbell before it tells of a link to that seat. */
void platform_ring(uint32_t seat)
{
    while (!doorbells[seat])
        if (!receive_doorbell())
            runtime_die("the agent gave it a link without a doorbell");
    SYSCALL(write, doorbells[seat], (long)&(uint64_t){1}, sizeof(uint64_t));
}

void platform_set_timer(uint64_t delay)
{
    delay += !delay; /* 0 would stop the timer */
    struct itimerspec once = {.it_value = {delay / SURE_SECOND, delay % SURE_SECOND}};
    SYSCALL(timerfd_settime, timer, 0, (long)&once);
}

void platform_sleep(void)
{
    struct pollfd sources[] = {
        {NATIVE_OWN_DOORBELL, POLLIN, 0}, {timer, POLLIN, 0}, {NATIVE_CHANNEL, POLLIN, 0}};
    size_t count = sizeof sources / sizeof sources[0];
    SYSCALL(poll, (long)sources, count, -1);
    for (struct pollfd *source = sources; source < sources + count; source++) {
        if (source->revents & POLLNVAL)
            runtime_die("it closed a descriptor of the runtime's");
        if (source->revents && source->fd == NATIVE_CHANNEL)
            receive_doorbell();
        else if (source->revents)
            SYSCALL(read, source->fd, (long)&(uint64_t){0}, sizeof(uint64_t));
    }
}
