! The device's descriptor of a module array follows the host's when the array is allocated anew.
!@ flags: -fopenacc
!@ options: --runtime builtin
!@ stdout: 6
!@ stdout: 28
module work
  integer, allocatable :: values(:)
  !$acc declare create(values)
contains
  subroutine fill(n)
    integer, intent(in) :: n
    integer :: i
    allocate (values(n))
    !$acc parallel loop copyout(values)
    do i = 1, n
      values(i) = i
    end do
    print '(i0)', sum(values)
    deallocate (values)
  end subroutine
end module

program main
  use work
  call fill(3)
  call fill(7)
end program
