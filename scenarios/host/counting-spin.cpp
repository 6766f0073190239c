// Each wait counts its turns. The counts reach the digest, so they must not depend on real time,
// and what was printed before a wait must appear once.
//@ flags: -pthread -O0
//@ stdout: before
//@ stdout: between
//@ stdout: after
//@ explore: 6
#include <atomic>
#include <chrono>
#include <iostream>
#include <thread>

static std::atomic<int> stage;

int main() {
  std::cout << "before" << std::endl;
  std::thread setter([] {
    for (int next : {1, 2}) {
      std::this_thread::sleep_for(std::chrono::seconds(30));
      stage = next;
    }
  });
  long turns = 0;
  while (stage < 1) turns++;
  std::cout << "between" << std::endl;
  double waited = 0;
  while (stage < 2) waited += 0.5;
  setter.join();
  for (long i = 0; i < (turns + long(waited)) % 97; i++) std::thread([] {}).join();
  std::cout << "after" << std::endl;
}
