! A scalar under defaultmap(to) is read when its target task runs, although GCC passes it as it does
! the bounds of a dummy array, which are read when the task is made.
!@ flags: -fopenmp -fno-inline
!@ explore: 100
module work
contains
  subroutine fill(a)
    real(8) :: a(:), scale
    scale = 0
    !$omp target nowait map(from: scale) depend(out: scale)
    scale = 3
    !$omp end target
    !$omp target nowait defaultmap(to: scalar) depend(in: scale)
    a(2) = scale
    !$omp end target
    !$omp taskwait
  end subroutine
end module

program main
  use work
  real(8) :: a(4) = 0
  call fill(a)
  if (a(2) /= 3) error stop "scale"
end program
