// The host waits for a flag that the kernel sets in the device's copy, and nothing copies back.
//@ flags: -fopenacc
volatile int done;

int main(void) {
#pragma acc serial copyin(done)
  done = 1;
  while (!done) {} //~ hang: main thread
}
