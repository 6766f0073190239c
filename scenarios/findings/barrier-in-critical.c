// The first thread into a critical section waits there for the other, which cannot get in.
//@ flags: -fopenmp
//@ options: --runtime builtin
static void __attribute__((noinline)) synchronise(void) {
#pragma omp barrier //~ deadlock: waits at a barrier
  __asm__ volatile("");
}

int main(void) {
#pragma omp parallel num_threads(2)
#pragma omp critical
  synchronise();
}
