/*
 * What glibc would do by loading shared libraries, which an image has none of. Left to glibc, each
 * would also print a warning whenever a function is linked. Arguments are ignored.
 */
#include <errno.h>
#include <netdb.h>
#include <stddef.h>

#define ABSENT(name, result)                 \
    long absent_##name(void) __asm__(#name); \
    long absent_##name(void)                 \
    {                                        \
        return result;                       \
    }

ABSENT(dlopen, 0)
ABSENT(getaddrinfo, EAI_NONAME)
ABSENT(gethostbyname, 0)
ABSENT(getservbyname, 0)
ABSENT(getservbyport, 0)
ABSENT(getprotobyname, 0)
ABSENT(getgrouplist, 0)
ABSENT(initgroups, (errno = EPERM, -1))
ABSENT(getpwnam_r, ENOENT)
ABSENT(getpwuid_r, ENOENT)
ABSENT(getpwent, 0)
ABSENT(setpwent, 0)
ABSENT(endpwent, 0)
ABSENT(getgrnam_r, ENOENT)
ABSENT(getgrgid_r, ENOENT)
ABSENT(getgrent, 0)
ABSENT(setgrent, 0)
ABSENT(endgrent, 0)
ABSENT(getspnam, 0)
ABSENT(getspent, 0)
ABSENT(setspent, 0)
ABSENT(endspent, 0)

/* These must clear the result that they are asked for. */

int gethostbyname_r(const char *name, struct hostent *result_buf, char *buf, size_t buflen,
                    struct hostent **result, int *h_errnop)
{
    (void)name, (void)result_buf, (void)buf, (void)buflen;
    *result = NULL;
    *h_errnop = h_errno = HOST_NOT_FOUND;
    return 0;
}

int gethostbyaddr_r(const void *addr, socklen_t len, int type, struct hostent *result_buf,
                    char *buf, size_t buflen, struct hostent **result, int *h_errnop)
{
    (void)len, (void)type;
    return gethostbyname_r(addr, result_buf, buf, buflen, result, h_errnop);
}
