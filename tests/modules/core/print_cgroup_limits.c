/* Prints the cores and the bytes that the tree of files under a folder allows. */
#include <stdio.h>

#include "core/cgroup.h"

int main(int count, char **arguments) {
    CgroupLimits limits = cgroup_limits(arguments[count - 1]);
    printf("%g %g", limits.cores, limits.bytes);
    return 0;
}
