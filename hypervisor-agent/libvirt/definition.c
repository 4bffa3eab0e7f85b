/* The machine of node/backend/qemu.c, in libvirt's words. */
#include "libvirt/parts.h"

#include "qemu/firmware.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

static void write_machine(FILE *xml, const struct order *order)
{
    fprintf(xml,
            "<memory unit='MiB'>%s</memory>"
            "<memoryBacking><nosharepages/></memoryBacking>"
            "<os><type arch='x86_64' machine='pc'>hvm</type>"
            "<loader type='rom'>%s/" FOLDER_FIRMWARE "</loader></os>"
            "<cpu mode='maximum' migratable='off'/>"
            "<on_reboot>destroy</on_reboot>",
            order->memory_mib, order->folder);
    /* With room for just one CPU, the emulator drops fences and splits locked instructions. */
    if (!strcmp(order->type, KEEPER_EMULATED))
        fputs("<vcpu current='1'>2</vcpu>"
              "<features><tcg><tb-cache unit='MiB'>32</tb-cache></tcg></features>",
              xml);
}

static void write_devices(FILE *xml, const struct order *order, const char *emulator)
{
    fputs("<devices><emulator>", xml);
    for (const char *c = emulator; *c; c++)
        fprintf(xml, strchr("<>&", *c) ? "&#%d;" : "%c", *c);
    fprintf(xml,
            "</emulator>"
            "<controller type='usb' model='none'/><memballoon model='none'/>"
            "<shmem name='pool'><model type='ivshmem-doorbell'/>"
            "<server path='%s/" FOLDER_SOCKET "'/><msi vectors='1'/>"
            "<address type='pci' slot='%d'/></shmem></devices>",
            order->folder, FIRMWARE_IVSHMEM_SLOT);
}

static void write_rights(FILE *xml, const struct order *order,
                         const struct confinement *confinement)
{
    if (confinement->chooses_user)
        fprintf(xml,
                "<seclabel type='static' model='dac' relabel='no'><label>+%u:+%u</label>"
                "</seclabel>",
                confinement->user, confinement->group);
    /* The guest never reads this entry. AppArmor lets QEMU open only files that libvirt knows. */
    fprintf(xml,
            "<sysinfo type='fwcfg'><entry name='opt/sure/template' file='%s/" KEEPER_TEMPLATE "'/>"
            "</sysinfo>",
            order->folder);
}

char *definition_of(const struct order *order, const struct confinement *confinement)
{
    char *text;
    size_t size;
    FILE *xml = open_memstream(&text, &size);
    if (!xml)
        errx(1, "out of memory");
    fprintf(xml,
            "<domain type='%s' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>"
            "<name>%s</name>",
            order->type, order->name);
    write_machine(xml, order);
    write_devices(xml, order, confinement->emulator);
    write_rights(xml, order, confinement);
    fputs("<qemu:commandline>", xml);
    for (char *const *word = order->qemu_words; *word; word++)
        fprintf(xml, "<qemu:arg value='%s'/>", *word);
    fputs("</qemu:commandline></domain>", xml);
    if (fclose(xml))
        errx(1, "out of memory");
    return text;
}
