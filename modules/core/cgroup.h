/* The limits that a container, Slurm or systemd has set on this process, in cgroups of version 1 or 2. */
#pragma once

/* Each is infinite where nothing limits it. */
typedef struct {
    double cores, bytes;
} CgroupLimits;

/* The tightest among the process's own groups and those above them. `root` stands before /proc and /sys: it is "",
 * except in tests. */
CgroupLimits cgroup_limits(const char *root);
