/*
 * Between the agent and sure-libvirt, the keeper of one domain. It is a program of its own so that
 * `sure` needs no libvirt, and because libvirt's calls block.
 *
 *   sure-libvirt check TYPE NAME_PREFIX FOLDER_PREFIX
 *     Fails, saying why, unless libvirt runs domains of that type. Removes the domains and folders
 *     with those prefixes.
 *
 *   sure-libvirt run TYPE NAME FOLDER MEMORY_MIB QEMU_WORD...
 *     Starts a domain, with its files in FOLDER, which it makes and removes. Once QEMU has
 *     connected, sends its pid_t and the descriptors below on the channel. Ends the domain when the
 *     channel closes, and exits when the domain has gone.
 *
 * Arguments go into XML, QEMU's options and patterns as they are, so the agent gives none that has
 * a character of their syntax.
 */
#pragma once

#include "host/channel.h"

#define KEEPER_PROGRAM "sure-libvirt"
#define KEEPER_CHECK "check"
#define KEEPER_RUN "run"
#define KEEPER_EMULATED "qemu" /* the TYPEs */
#define KEEPER_ON_KVM "kvm"

#define KEEPER_TEMPLATE_FD (CHANNEL_CHILD_FD + 1)
#define KEEPER_TEMPLATE "template" /* its copy in FOLDER */

enum keeper_fd { KEEPER_IVSHMEM_SOCKET, KEEPER_QEMU_PIDFD, KEEPER_FD_COUNT };
