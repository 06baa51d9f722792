c     MadGraph calls these for each phase-space point. colourtag fills in the names in braces.

      logical function dummy_cuts(p)
c     A cut that MadGraph lacks: on the pT of all leptons and neutrinos together.
      implicit none
      include 'nexternal.inc'
      double precision p(0:3,nexternal), user_leptons_pt
      dummy_cuts = user_leptons_pt(p) .ge. {leptons_pt}
      end

      subroutine bias_wgt_custom(p, original_weight, bias_weight)
c     Events that are seldom selected are made less often, and weigh more, so no cross section is lost.
      implicit none
      include 'nexternal.inc'
      double precision p(0:3,nexternal), original_weight, bias_weight
      double precision user_leptons_pt, pt, rap, r2
      integer i, n, b(nexternal), user_flavour
      logical together
      double precision stored_bias_weight
      logical impact_xsec, requires_full_event_info
      common/bias/stored_bias_weight,impact_xsec,
     &            requires_full_event_info
      impact_xsec = .false.
      bias_weight = 1d0
      if (.not. {thinned}) return
      bias_weight = max(0.02d0,
     &  min(1d0, user_leptons_pt(p) / 270d0)**{steepness})
      if (.not. {b_pair}) return
      n = 0
      do i = nincoming + 1, nexternal
        if (user_flavour(i) .eq. 5) then
          n = n + 1
          b(n) = i
        endif
      enddo
      together = r2(p(0,b(1)), p(0,b(2))) .lt. 1.5d0**2
      do i = 1, 2
        if (pt(p(0,b(i))) .lt. 10d0) together = .false.
        if (abs(rap(p(0,b(i)))) .gt. 2.3d0) together = .false.
      enddo
      if (.not. together) bias_weight = bias_weight / 8d0
      end

      double precision function user_leptons_pt(p)
      implicit none
      include 'nexternal.inc'
      double precision p(0:3,nexternal), x, y
      integer i, user_flavour
      x = 0d0
      y = 0d0
      do i = nincoming + 1, nexternal
        if (user_flavour(i) .ge. 11 .and. user_flavour(i) .le. 16) then
          x = x + p(1,i)
          y = y + p(2,i)
        endif
      enddo
      user_leptons_pt = sqrt(x * x + y * y)
      end

      integer function user_flavour(position)
      implicit none
      include 'nexternal.inc'
      include 'maxamps.inc'
      integer position, i
      integer idup(nexternal,maxproc,maxsproc), mothup(2,nexternal)
      integer icolup(2,nexternal,maxflow,maxsproc)
      include 'leshouche.inc'
      user_flavour = abs(idup(position,1,1))
      end
