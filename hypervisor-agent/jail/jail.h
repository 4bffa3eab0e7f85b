/*
 * What is left to a monitor that its guest has taken over: the descriptors that it holds, and the
 * system calls in its rules. Each step here works or ends the process, saying why.
 */
#pragma once

#include <stdbool.h>

#define JAIL_REFUSED 64 /* the exit status then */

/*
 * sure-jail ACCEL [PROGRAM ARGUMENT...] becomes the program, in QEMU's jail. Without one, it only
 * tries the jail out. Given QEMU's options instead, it is libvirt's <emulator>.
 */
#define JAIL_PROGRAM "sure-jail"
#define QEMU_PROGRAM "/usr/bin/qemu-system-x86_64"
#define JAIL_ON_KVM "kvm"
#define JAIL_EMULATED "tcg"

/* Above the ids of accounts and containers. With a pid added, a monitor shares it with no one. */
#define JAIL_FIRST_USER 0x70000000

/* Ends the process unless `done`. The step completes "cannot ...", and errno is the cause. */
void jail_require(bool done, const char *step, const char *remedy);
#define JAIL_NEEDS_SECCOMP "use a kernel with CONFIG_SECCOMP_FILTER"

/* privileges.c: for good. The process must have one thread. It still dies with its parent. */
void jail_drop_privileges(void);

/* kvm.c: the whole jail of the built-in monitor. */
void jail_enter_kvm(void);
/*
 * The same in two steps, for one that is jailed before it knows its function. In between, jail_call
 * may also map memory and make any ioctl. The filter knows those by the address of one instruction,
 * the door. Once that is unmapped, nothing can be mapped in its place.
 */
void jail_enter_kvm_with_door(void);
void jail_shut_door(void);
/* As syscall(). */
long jail_call(long number, const long argument[6]);
