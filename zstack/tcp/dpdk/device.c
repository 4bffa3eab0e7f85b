#include "tcp/dpdk/device.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define RING_SIZE 4096
#define BUFFER_CACHE 512
#define MAX_WAKEUP_FD 1024 /* the stack opens before any client comes */
#define TX_CHECKSUMS (RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM)
#define RX_CHECKSUMS (RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_TCP_CKSUM)

static const struct kind {
    const char *prefix; /* of the name, in DPDK's option */
    int family;         /* of the driver's socket, if it sits on a kernel interface */
    const char *remedy;
} kinds[] = {
    [STACK_PCI] = {"--allow=", 0,
                   "DPDK cannot start it; it needs huge pages, the NIC bound to vfio-pci, and the "
                   "librte-net package of its driver"},
    [STACK_AF_PACKET] = {"--vdev=net_af_packet,framecnt=" RTE_STR(RING_SIZE) ",iface=", AF_PACKET,
                         "DPDK cannot start it; it needs CAP_NET_RAW, 16 MiB of locked memory and "
                         "the package librte-net-af-packet"},
    [STACK_AF_XDP] = {"--vdev=net_af_xdp,iface=", AF_XDP,
                      "DPDK cannot start it; it needs root, the package librte-net-af-xdp, and an "
                      "interface that no other program has"},
    [STACK_VDEV] = {"--vdev=", 0,
                    "DPDK cannot start it; check its arguments, and install the librte-net "
                    "package of its driver"},
};

static const char *check_interface(struct device *device, const struct stack_settings *settings)
{
    struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
    struct ifreq request = {0};
    strncpy(request.ifr_name, settings->name, IFNAMSIZ - 1);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool exists = !ioctl(fd, SIOCGIFFLAGS, &request), is_up = request.ifr_flags & IFF_UP;
    if (!ioctl(fd, SIOCGIFMTU, &request))
        device->mtu = MIN(request.ifr_mtu, device->mtu);
    request.ifr_data = (void *)&channels;
    ioctl(fd, SIOCETHTOOL, &request);
    close(fd);
    if (!exists)
        return "there is no such interface; `ip link` lists them";
    if (settings->port == STACK_AF_XDP && channels.rx_count + channels.combined_count > 1)
        return "af_xdp would hear only the first of its queues; leave it one with `ethtool -L`";
    return is_up ? NULL : "it is down; bring it up with `ip link set NAME up`";
}

static bool start_dpdk(const struct stack_settings *settings)
{
    static char port[sizeof settings->name + 64], core[32];
    snprintf(port, sizeof port, "%s%s", kinds[settings->port].prefix, settings->name);
    snprintf(core, sizeof core, "--lcores=0@%d", sched_getcpu());
    /* Either way it leaves no files, so gateways can run side by side and be killed. */
    char *nic[] = {"sure", core, port, "--no-telemetry", "--log-level=error", "--in-memory"};
    char *virtual[] = {
        "sure",        core,       port,        "--no-telemetry", "--log-level=error",
        "--no-shconf", "--no-pci", "--no-huge", "-m128"};
    setenv("LIBXDP_SKIP_DISPATCHER", "1", true); /* which would be pinned in /sys/fs/bpf */

    /* DPDK pins its caller, but a thread that sleeps is better left to the scheduler. */
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    int result = settings->port == STACK_PCI ? rte_eal_init(RTE_DIM(nic), nic)
                                             : rte_eal_init(RTE_DIM(virtual), virtual);
    sched_setaffinity(0, sizeof cpus, &cpus);
    return result >= 0 && rte_eth_dev_is_valid_port(DEVICE_PORT);
}

static bool start_port(struct device *device)
{
    struct rte_eth_dev_info info;
    if (rte_eth_dev_info_get(DEVICE_PORT, &info))
        return false;
    device->makes_checksums = (info.tx_offload_capa & TX_CHECKSUMS) == TX_CHECKSUMS;
    struct rte_eth_conf settings = {
        .rxmode.offloads = info.rx_offload_capa & RX_CHECKSUMS,
        .txmode.offloads = (device->makes_checksums ? TX_CHECKSUMS : 0) |
                           (device->reads_any_memory ? RTE_ETH_TX_OFFLOAD_MULTI_SEGS : 0),
        .intr_conf.rxq = device->has_interrupt,
    };
    uint16_t rx = RING_SIZE, tx = RING_SIZE;
    return !rte_eth_dev_configure(DEVICE_PORT, 1, 1, &settings) &&
           !rte_eth_dev_adjust_nb_rx_tx_desc(DEVICE_PORT, &rx, &tx) &&
           !rte_eth_rx_queue_setup(DEVICE_PORT, 0, rx, SOCKET_ID_ANY, NULL, device->buffers) &&
           !rte_eth_tx_queue_setup(DEVICE_PORT, 0, tx, SOCKET_ID_ANY, NULL) &&
           !rte_eth_dev_start(DEVICE_PORT) && !rte_eth_macaddr_get(DEVICE_PORT, &device->mac);
}

/* Neither driver tells of its socket, but nothing else in the process has one of that family. */
static int find_socket(int family)
{
    for (int fd = 0, found; fd < MAX_WAKEUP_FD; fd++)
        if (!getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &found, &(socklen_t){sizeof found}) &&
            found == family)
            return fd;
    return -1;
}

/* Returns an epoll set, or -1. */
static int watch_interrupt(void)
{
    int set = epoll_create1(EPOLL_CLOEXEC);
    if (set < 0 || !rte_eth_dev_rx_intr_ctl_q(DEVICE_PORT, 0, set, RTE_INTR_EVENT_ADD, NULL))
        return set;
    close(set);
    return -1;
}

const char *device_open(struct device *device, const struct stack_settings *settings,
                        uint16_t private_size)
{
    const struct kind *kind = &kinds[settings->port];
    /* A NIC reads only pinned memory, and a pool is sparse and gives its pages back. */
    *device = (struct device){.mtu = RTE_ETHER_MTU,
                              .wakeup = -1,
                              .has_interrupt = !kind->family,
                              .reads_any_memory = settings->port == STACK_AF_PACKET};
    const char *fault = kind->family ? check_interface(device, settings) : NULL;
    if (fault)
        return fault;
    if (!start_dpdk(settings))
        return kind->remedy;
    device->buffers = rte_pktmbuf_pool_create("frames", DEVICE_BUFFERS, BUFFER_CACHE, private_size,
                                              RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
    if (!device->buffers)
        return "no memory for frames; it needs the package librte-mempool-ring, and for a NIC "
               "128 MiB of huge pages";

    bool started = start_port(device);
    if (!started && device->has_interrupt) { /* a driver that has none may refuse to start */
        device->has_interrupt = false;
        started = start_port(device);
    }
    if (!started)
        return kind->remedy;
    if (kind->family)
        device->wakeup = find_socket(kind->family);
    else if (device->has_interrupt)
        device->wakeup = watch_interrupt();
    device->has_interrupt &= device->wakeup >= 0;
    return NULL;
}
