! One procedure enters an assumed-shape array, and later calls queue work on it and return. What GCC
! maps from their frames must neither stay mapped, nor be read late, nor be shared between calls.
!@ flags: -fopenmp -fno-inline
!@ options: --runtime builtin
!@ explore: 100
module work
contains
  subroutine step(a, k, phase)
    integer :: a(:), i
    integer, value :: k, phase
    select case (phase)
    case (1)
      !$omp target enter data map(to: a)
    case (2)
      !$omp target nowait
      do i = 1, size(a)
        a(i) = a(i) + k
      end do
      !$omp end target
    case (3)
      !$omp target exit data map(from: a)
    end select
  end subroutine

  subroutine reuse_stack()
    integer :: local(512)
    local = 1
    !$omp target map(tofrom: local)
    local(1) = 2
    !$omp end target
    if (sum(local) /= 513) error stop "local"
  end subroutine
end module

program main
  use work
  integer :: a(8, 3), k, phase
  a = 0
  do phase = 1, 3
    do k = 1, 3
      call step(a(:, k), k, phase)
    end do
    call reuse_stack()
    !$omp taskwait
  end do
  do k = 1, 3
    if (any(a(:, k) /= k)) error stop "a"
  end do
end program
