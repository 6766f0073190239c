! Heat flows along a rod until its temperature is a straight line between the ends.
!@ flags: -fopenacc
!@ stdout:  20.0 40.0 60.0 80.0
!@ explore: 10
program jacobi
  implicit none
  real(8) :: old(0:5), new(4)
  integer :: i, sweep
  old = 0
  old(5) = 100
  !$acc data copy(old) create(new)
  do sweep = 1, 50
    !$acc parallel loop async
    do i = 1, 4
      new(i) = (old(i - 1) + old(i + 1)) / 2
    end do
    !$acc parallel loop async
    do i = 1, 4
      old(i) = new(i)
    end do
  end do
  !$acc wait
  !$acc end data
  print '(4f5.1)', old(1:4)
end program
