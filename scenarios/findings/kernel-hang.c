// The kernel waits for the device's copy of a flag, and the host sets only its own.
//@ flags: -fopenacc
volatile int go;

int main(void) {
#pragma acc data copyin(go)
  {
#pragma acc serial present(go) async
    while (!go) {} //~ hang: loops in kernel
    go = 1;
#pragma acc wait
  }
}
