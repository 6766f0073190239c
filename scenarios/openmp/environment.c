// Variables set ICVs level by level and place threads. One with a bad value is named and ignored.
//@ flags: -fopenmp
//@ options: --runtime builtin --cpus 8
//@ env: OMP_NUM_THREADS=2,3
//@ env: OMP_PROC_BIND=spread,close
//@ env: OMP_PLACES={0:2}:4:2
//@ env: OMP_SCHEDULE=sometimes
//@ stderr: libgomp: Invalid value for environment variable OMP_SCHEDULE: `sometimes`
//@ stdout: 0.00 of 3 on 0-1
//@ stdout: 0.01 of 3 on 0-1
//@ stdout: 0.02 of 3 on 2-3
//@ stdout: 1.00 of 3 on 4-5
//@ stdout: 1.01 of 3 on 4-5
//@ stdout: 1.02 of 3 on 6-7
#include <omp.h>
#include <stdio.h>

int main(void) {
  char lines[6][32];
#pragma omp parallel
#pragma omp parallel
  omp_capture_affinity(lines[3 * omp_get_ancestor_thread_num(1) + omp_get_thread_num()], 32,
                       "%a.%0.2n of %{num_threads} on %A");
  for (int i = 0; i < 6; i++)
    puts(lines[i]);
}
