#include "core/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number at a position, from 0, in a file's first line. NaN, which `fmin` ignores, stands for no limit: a missing
 * file, "max" or -1. */
static double read_limit(const char *folder, const char *name, int position) {
    char path[2 * PATH_MAX], line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return NAN;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    long long number = 0;
    for (int i = 0; rest && i <= position; i++)
        number = strtoll(rest, &rest, 10);
    return number > 0 ? (double)number : NAN;
}

/* Goes from a group up to the top of its hierarchy. A container may see only that top, which is then its own group. */
static void tighten(CgroupLimits *limits, const char *root, const char *controllers, char *group) {
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controllers, group);
        if (*controllers) { /* version 1 */
            double quota = read_limit(folder, "cpu.cfs_quota_us", 0);
            limits->cores = fmin(limits->cores, quota / read_limit(folder, "cpu.cfs_period_us", 0));
            limits->bytes = fmin(limits->bytes, read_limit(folder, "memory.limit_in_bytes", 0));
        } else {
            limits->cores = fmin(limits->cores, read_limit(folder, "cpu.max", 0) / read_limit(folder, "cpu.max", 1));
            limits->bytes = fmin(limits->bytes, read_limit(folder, "memory.max", 0));
        }
    }
}

CgroupLimits cgroup_limits(const char *root) {
    CgroupLimits limits = {INFINITY, INFINITY};
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file)
        return limits;
    while (fgets(line, sizeof line, file)) { /* "4:cpu,cpuacct:/slurm/job_7", or "0::/user.slice" in version 2 */
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group && (!*controllers || strstr(controllers, "cpu") || strstr(controllers, "memory")))
            tighten(&limits, root, controllers, group);
    }
    fclose(file);
    return limits;
}
