// Each region gets the value that `step` had when the directive was met, however late it runs.
//@ flags: -fopenacc
//@ explore: 300
//@ stdout: 1 2 3 4
#include <stdio.h>

int step, seen[4];

int main(void) {
#pragma acc data copy(seen)
  {
    for (step = 0; step < 4; step++)
#pragma acc parallel num_gangs(1) firstprivate(step) async(1)
      seen[step] = step + 1;
#pragma acc wait
  }
  printf("%d %d %d %d\n", seen[0], seen[1], seen[2], seen[3]);
}
