// GCC 12 copies a scalar that is declared inside a data region back from each region that uses it.
// That copy must not land on the counter after the host has moved on.
//@ flags: -fopenacc
//@ explore: 300
//@ stdout: 1 2 3 4
#include <stdio.h>

int seen[4];

int main(void) {
#pragma acc data copy(seen)
  {
    for (int step = 0; step < 4; step++)
#pragma acc parallel num_gangs(1) async(step % 2)
      seen[step] = step + 1;
#pragma acc wait
  }
  printf("%d %d %d %d\n", seen[0], seen[1], seen[2], seen[3]);
}
