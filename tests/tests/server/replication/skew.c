/* Preloaded into a server, moves its time of day by SKEW_SECONDS. */

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = syscall(SYS_clock_gettime, clock, time);
    if (status == 0 && clock == CLOCK_REALTIME) {
        time->tv_sec += SKEW_SECONDS;
    }
    return status;
}
