// The program sees the CPUs that it was given, and random bytes that repeat.
//@ flags: -fopenmp
//@ options: --cpus 11
//@ stdout: 11 11 11 11
//@ stdout: threads are on CPUs 7ff
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <unistd.h>

int main(void) {
  cpu_set_t set;
  sched_getaffinity(0, sizeof set, &set);
  printf("%d %ld %ld %d\n", CPU_COUNT(&set), sysconf(_SC_NPROCESSORS_ONLN),
         sysconf(_SC_NPROCESSORS_CONF), omp_get_max_threads());
  int cpus = 0;
#pragma omp parallel reduction(| : cpus)
  cpus |= 1 << sched_getcpu();
  printf("threads are on CPUs %x\n", cpus);
  CPU_ZERO(&set);
  CPU_SET(11, &set);
  assert(sched_setaffinity(0, sizeof set, &set) == -1);
  CPU_SET(9, &set);
  assert(sched_setaffinity(0, sizeof set, &set) == 0 && sched_getcpu() == 9);
  assert(sched_getaffinity(0, sizeof set, &set) == 0 && CPU_COUNT(&set) == 1);

  unsigned long random[3] = {*(unsigned long *)getauxval(AT_RANDOM)};
  assert(getrandom(&random[1], 8, 0) == 8);
  assert(read(open("/dev/urandom", O_RDONLY), &random[2], 8) == 8);
  assert(random[0] != random[1] && random[1] != random[2]);
  // The replay has the same digest only if it gets the same bits.
  for (int bit = 0; bit < 3 * 64; bit++) {
#pragma omp parallel num_threads(2 + (random[bit / 64] >> bit % 64 & 1))
    sched_yield();
  }
}
