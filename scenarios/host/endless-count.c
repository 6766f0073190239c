// The loop counts, but nothing that it counts could end it.
static volatile int ready;
static volatile long turns;

int main(void) {
  while (!ready) turns++; //~ hang:
}
