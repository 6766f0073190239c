! Target tasks outlive the calls that made them. GCC names each dummy array through a pointer or a
! descriptor in the call's frame, and the next call has its own at the same address.
!@ flags: -fopenmp -fno-inline
!@ explore: 100
module work
contains
  subroutine explicit(a, n, value)
    integer, value :: n, value
    integer :: a(n), i
    !$omp target nowait map(tofrom: a)
    do i = 1, n
      a(i) = a(i) + value
    end do
    !$omp end target
  end subroutine

  subroutine section(whole, first, value)
    integer, target :: whole(64)
    integer, value :: first, value
    integer, pointer :: part(:)
    part => whole(first:first + 7)
    !$omp target nowait map(tofrom: part)
    part = part + value
    !$omp end target
  end subroutine

  ! Its array lies where those frames were.
  subroutine reuse_stack()
    integer :: local(256)
    local = 1
    !$omp target map(tofrom: local)
    local = local + 1
    !$omp end target
    if (any(local /= 2)) error stop "local"
  end subroutine
end module

program main
  use work
  integer, target :: a(8, 4), b(64)
  integer :: k
  a = 0
  b = 0
  do k = 1, 4
    call explicit(a(:, k), 8, k)
  end do
  do k = 1, 4
    call section(b, 8 * k - 7, k)
  end do
  call reuse_stack()
  !$omp taskwait
  do k = 1, 4
    if (any(a(:, k) /= k)) error stop "explicit"
    if (any(b(8 * k - 7:8 * k) /= k)) error stop "section"
  end do
end program
