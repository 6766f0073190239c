// The threads of C++20, with exceptions that cross them.
//@ flags: -pthread -std=c++20
//@ stdout: 3 phases, stopped, 42, thrown, timed out
//@ explore: 100
#include <barrier>
#include <condition_variable>
#include <future>
#include <iostream>
#include <latch>
#include <shared_mutex>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

int main() {
  int phases = 0;
  {
    std::latch go(1);
    std::barrier phase(3, [&]() noexcept { phases++; });
    std::vector<std::jthread> team;
    for (int i = 0; i < 3; i++)
      team.emplace_back([&] {
        go.wait();
        for (int round = 0; round < 3; round++) phase.arrive_and_wait();
      });
    go.count_down();
  }
  std::cout << phases << " phases, ";

  std::shared_mutex mutex;
  std::condition_variable_any never;
  std::jthread([&](std::stop_token stop) {
    std::shared_lock lock(mutex);
    if (!never.wait(lock, stop, [] { return false; })) std::cout << "stopped, ";
  });

  std::cout << std::async(std::launch::async, [] { return 42; }).get() << ", ";
  try {
    std::async(std::launch::async, [] { throw std::runtime_error("thrown"); }).get();
  } catch (const std::exception &error) {
    std::cout << error.what() << ", ";
  }
  std::promise<void> unkept;
  if (unkept.get_future().wait_for(1h) == std::future_status::timeout) std::cout << "timed out\n";
}
