#include "log/outlet.h"

#include "abi/bounds.h"
#include "app/text.h"
#include "host/host.h"
#include "host/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define BUFFER_SIZE SURE_MIB /* the most that Linux gives an ordinary user's pipe */
#define LAST_CHANCE_SECONDS 2

static int real_stderr = -1, buffer[2];
static pthread_t thread;

void outlet_await_thread(pthread_t writer)
{
    pthread_timedjoin_np(writer, NULL, &(struct timespec){time(NULL) + LAST_CHANCE_SECONDS, 0});
}

static void *pass_on(void *unused)
{
    static char bytes[64 * SURE_KIB];
    for (ssize_t size; (size = read(buffer[0], bytes, sizeof bytes)) > 0;)
        host_write(real_stderr, bytes, size);
    return unused;
}

bool outlet_open(void)
{
    if (pipe2(buffer, O_CLOEXEC) < 0 || fcntl(buffer[1], F_SETFL, O_NONBLOCK) < 0 ||
        (real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) < 0)
        return text_complain("cannot buffer the log: %s", strerror(errno));
    fcntl(buffer[1], F_SETPIPE_SZ, BUFFER_SIZE);
    fchmod(buffer[1], S_IWUSR); /* or a monitor could open its end again, in /proc, to read */

    int error = thread_start(&thread, pass_on, NULL);
    if (error) {
        real_stderr = -1;
        return text_complain("cannot buffer the log: %s", strerror(error));
    }
    dup2(buffer[1], STDERR_FILENO);
    close(buffer[1]);
    return true;
}

void outlet_close(void)
{
    if (real_stderr < 0)
        return;
    dup2(real_stderr, STDERR_FILENO);
    outlet_await_thread(thread);
}
