#include "isolate.h"

#include <fcntl.h>
#include <glib.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

static bool put(const char *path, const char *text)
{
    const int file = open(path, O_WRONLY | O_CREAT, 0644);
    const bool written = file >= 0 && write(file, text, strlen(text)) >= 0;
    close(file);
    return written;
}

static bool become_root(void)
{
    g_autofree char *user = g_strdup_printf("0 %u 1", getuid());
    g_autofree char *group = g_strdup_printf("0 %u 1", getgid());
    return getuid() == 0 || (unshare(CLONE_NEWUSER) == 0 && put("/proc/self/setgroups", "deny") &&
                             put("/proc/self/uid_map", user) && put("/proc/self/gid_map", group));
}

static bool raise_loopback(void)
{
    const int control = socket(AF_INET, SOCK_DGRAM, 0);
    const bool up =
        ioctl(control, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
    close(control);
    return up;
}

static bool graft(const char *from, const char *onto)
{
    return mount(from, onto, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool hide(const char *path)
{
    return access(path, F_OK) != 0 || mount("rig", path, "tmpfs", 0, NULL) == 0;
}

static bool replace_devices(const char *folder)
{
    const char *const kept[] = {"null", "zero", "random", "urandom"};
    g_autofree char *dev = g_build_filename(folder, "dev", NULL);
    g_autofree char *bus = g_build_filename(folder, "bus", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        g_autofree char *real = g_build_filename("/dev", kept[i], NULL);
        g_autofree char *place = g_build_filename(dev, kept[i], NULL);
        if (!put(place, "") || !graft(real, place))
            return false;
    }
    g_autofree char *kernel = g_build_filename(folder, "kernel", NULL);
    return graft(dev, "/dev") && graft(bus, "/sys/bus") && graft(kernel, "/sys/kernel");
}

/* libiio lists the sensors in hwmon too, and iiod would announce itself through D-Bus. */
bool isolate(const char *folder)
{
    return become_root() && unshare(CLONE_NEWNS | CLONE_NEWNET) == 0 &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 && raise_loopback() &&
           replace_devices(folder) && hide("/sys/class/hwmon") && hide("/run/dbus");
}
