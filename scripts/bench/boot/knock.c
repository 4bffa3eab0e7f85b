/*
 * knock PORT BODY ROUNDS AT_ONCE PAUSE_US
 *
 * As spawn.c, but it asks for /0, /1 and so on, each once. Connecting is not timed.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_AT_ONCE 256

static int connect_to(long port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int client = socket(AF_INET, SOCK_STREAM, 0);
    if (client < 0 || connect(client, (struct sockaddr *)&address, sizeof address))
        err(1, "cannot connect");
    return client;
}

static void read_reply(int client, const char *body)
{
    static const char success[] = "HTTP/1.1 200 ";
    char reply[1024];
    const char *head_end = NULL;
    for (size_t size = 0; !head_end || strlen(head_end + 4) < strlen(body);) {
        ssize_t got = read(client, reply + size, sizeof reply - 1 - size);
        if (got <= 0)
            errx(1, "a reply was cut short");
        reply[size += got] = '\0';
        head_end = strstr(reply, "\r\n\r\n");
    }
    if (strncmp(reply, success, sizeof success - 1) != 0 || strcmp(head_end + 4, body) != 0)
        errx(1, "wrong reply: %s", reply);
}

static double time_requests(long port, const char *body, long first, long count, long pause)
{
    int clients[MAX_AT_ONCE];
    for (long i = 0; i < count; i++)
        clients[i] = connect_to(port);
    usleep(pause);

    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < count; i++) {
        char request[64];
        int size = snprintf(request, sizeof request, "GET /%ld HTTP/1.1\r\nHost: localhost\r\n\r\n",
                            first + i);
        if (write(clients[i], request, size) != size)
            err(1, "cannot send");
    }
    for (long i = 0; i < count; i++)
        read_reply(clients[i], body);
    clock_gettime(CLOCK_MONOTONIC, &end);

    for (long i = 0; i < count; i++)
        close(clients[i]);
    return (end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3;
}

int main(int argc, char **argv)
{
    long at_once = argc == 6 ? strtol(argv[4], NULL, 10) : 0;
    if (at_once < 1 || at_once > MAX_AT_ONCE)
        errx(2, "usage: knock PORT BODY ROUNDS AT_ONCE PAUSE_US");
    long port = strtol(argv[1], NULL, 10), pause = strtol(argv[5], NULL, 10);
    for (long round = 0; round < strtol(argv[3], NULL, 10); round++)
        printf("%f\n", time_requests(port, argv[2], round * at_once, at_once, pause));
    return 0;
}
