// What the host and a kernel have printed is not lost when a hang ends the run.
//@ flags: -fopenacc
//@ stdout: from the host
//@ stdout: from the kernel
#include <stdio.h>

volatile int go;

int main(void) {
  printf("from the host\n");
#pragma acc serial copyin(go)
  {
    for (volatile int i = 0; i < 100000; i++) {}
    __builtin_printf("from the %s\n", "kernel");
    while (!go) {} //~ hang: loops in kernel
  }
}
