#include "cli/cluster_options.h"

#include "abi/bounds.h"
#include "app/name.h"
#include "app/quantity.h"
#include "app/text.h"
#include "cli/node_options.h"
#include "host/host.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

static struct node_cluster given;
static const char *peer_address, *peer_port, *encryption, *cores, *memory;

static bool check_urls(const char *urls)
{
    if (strchr(urls, '@'))
        return text_complain("--etcd holds credentials; use --etcd-user and --etcd-password");
    for (const char *url = urls; url; url = strchr(url, ',') ? strchr(url, ',') + 1 : NULL)
        if (strncmp(url, "http://", strlen("http://")) != 0 &&
            strncmp(url, "https://", strlen("https://")) != 0)
            return text_complain(
                "--etcd needs URLs; write it like https://10.0.0.1:2379,https://10.0.0.2:2379");
    return true;
}

static const char *host_name(void)
{
    static char name[HOST_NAME_MAX + 1];
    gethostname(name, HOST_NAME_MAX);
    *strchrnul(name, '.') = 0;
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return name;
}

static bool read_capacity(struct node_cluster *cluster)
{
    cpu_set_t usable;
    cluster->cores = sched_getaffinity(0, sizeof usable, &usable) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                                  : CPU_COUNT(&usable);
    cluster->memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return (!cores ||
            quantity_parse("--node-cores", cores, &quantity_count, 1, 65536, &cluster->cores)) &&
           (!memory || quantity_parse("--node-memory", memory, &quantity_size, SURE_MIN_MEMORY,
                                      SURE_GIB * SURE_MIB, &cluster->memory));
}

bool cluster_options_read(struct node_cluster *cluster)
{
    if (!given.etcd) {
        for (const struct command_option *option = cluster_options; option->name; option++)
            if (*option->text)
                return text_complain("--%s has no use alone; add --etcd URL", option->name);
        return true;
    }
    if (!given.key || !peer_address)
        return text_complain("--etcd needs --cluster-key FILE and --peer-listen HOST:PORT");
    if (!given.etcd_user != !given.etcd_password || !given.etcd_certificate != !given.etcd_key)
        return text_complain(
            "--etcd-user goes with --etcd-password, and --etcd-cert with --etcd-key; give both");
    if (encryption && strcmp(encryption, "on") != 0 && strcmp(encryption, "off") != 0)
        return text_complain("--peer-encryption " TEXT_QUOTED " is unknown; use on or off",
                             encryption);
    *cluster = given;
    cluster->name = given.name ? given.name : host_name();
    cluster->encrypts = !encryption || !strcmp(encryption, "on");
    return check_urls(given.etcd) && name_check(&name_of_app, "node", cluster->name) &&
           node_options_read_address("--peer-listen", peer_address, &cluster->host,
                                     &cluster->port) &&
           (!peer_port || quantity_parse("--peer-port", peer_port, &quantity_count, 1, UINT16_MAX,
                                         &cluster->forwarded_port)) &&
           read_capacity(cluster);
}

const struct command_option cluster_options[] = {
    {"etcd", "URL[,URL...]", "join the cluster that this etcd holds", .text = &given.etcd},
    {"cluster-key", "FILE", "the secret that all its nodes share", .text = &given.key},
    {"peer-listen", "HOST:PORT", "where the other nodes reach this one", .text = &peer_address},
    {"peer-port", "PORT", "have them dial this port, which forwards to that", .text = &peer_port},
    {"peer-encryption", "on|off", "off only on a private network (default on)",
     .text = &encryption},
    {"node", "NAME", "this node's name in it (default: the host's)", .text = &given.name},
    {"node-cores", "N", "what placement may count on (default: all)", .text = &cores},
    {"node-memory", "SIZE", "the same for the sum of instances' `memory`", .text = &memory},
    {"etcd-ca", "FILE", "trust only these PEM certificates for etcd", .text = &given.etcd_ca},
    {"etcd-cert", "FILE", "a PEM certificate to show etcd", .text = &given.etcd_certificate},
    {"etcd-key", "FILE", "its key", .text = &given.etcd_key},
    {"etcd-user", "NAME", "log in to etcd", .text = &given.etcd_user},
    {"etcd-password", "FILE", "with the password in this file", .text = &given.etcd_password},
    {0},
};
