! Fortran's input and output take locks of their own, inside parallel regions.
!@ flags: -fopenmp
!@ stdout: 4 threads, sum 5050, handed 42
!@ explore: 20
program threads
  use omp_lib
  implicit none
  integer :: i, total, count, value, flag, seen, handed
  character(8) :: text

  total = 0
  flag = 0
  !$omp parallel private(text, value, seen)
  !$omp do reduction(+:total) schedule(guided)
  do i = 1, 100
    write (text, '(i0)') i
    read (text, *) value
    total = total + value
  end do
  if (omp_get_thread_num() == 3) then
    handed = 42
    !$omp atomic write seq_cst
    flag = omp_get_num_threads()
  else
    do
      !$omp atomic read seq_cst
      seen = flag
      if (seen /= 0) exit
    end do
    if (omp_get_thread_num() == 0) count = seen
  end if
  !$omp end parallel
  print '(i0, a, i0, a, i0)', count, ' threads, sum ', total, ', handed ', handed
end program
