c     MadGraph calls the first two of these for each phase-space point. built_in.py fills in the names in braces.

      logical function dummy_cuts(p)
c     A cut that MadGraph lacks: on the pT of all leptons and neutrinos together.
      implicit none
      include 'nexternal.inc'
      double precision p(0:3,nexternal), user_leptons_pt
      dummy_cuts = user_leptons_pt(p) .ge. {leptons_pt}
     &  .and. user_leptons_pt(p) .lt. {leptons_ptmax}
      end

      subroutine bias_wgt_custom(p, original_weight, bias_weight)
c     Events that are seldom selected are made less often, and weigh more, so no cross section is lost.
      implicit none
      include 'nexternal.inc'
      double precision p(0:3,nexternal), original_weight, bias_weight
      double precision user_leptons_pt, user_hardest_pt, user_b_pair
      double precision user_jet, recoil
      double precision stored_bias_weight
      logical impact_xsec, requires_full_event_info
      common/bias/stored_bias_weight,impact_xsec,
     &            requires_full_event_info
      impact_xsec = .false.
      bias_weight = 1d0
      if (.not. {is_biased}) return

c     The jet recoils against the leptons or, where there are none, against a parton.
      recoil = user_leptons_pt(p)
      if (recoil .eq. 0d0) recoil = user_hardest_pt(p)
      bias_weight = min(1d0, recoil / {full_rate_pt})**{steepness}
      bias_weight = bias_weight * user_jet(p)
      if ({b_pair}) bias_weight = bias_weight * user_b_pair(p)
      bias_weight = max(bias_weight, {least_rate})

      if ({flat_up_to} .gt. 0d0) then
        recoil = max(recoil, {full_rate_pt})
        bias_weight = bias_weight
     &    * min(1d0, recoil / {flat_up_to})**{flattening}
      endif
      end

      double precision function user_jet(p)
c     1 if the partons make a hard and central jet, and less the further they are from that.
      implicit none
      include 'nexternal.inc'
      double precision p(0:3,nexternal), jet(0:3), pt, rap, r2
      double precision hard, central
      integer seed, i
      logical user_is_lepton
      user_jet = 0.15d0
      do seed = nincoming + 1, nexternal
        if (user_is_lepton(seed)) cycle
        jet = p(:,seed)
        do i = nincoming + 1, nexternal
          if (i .eq. seed .or. user_is_lepton(i)) cycle
          if (r2(p(0,i), p(0,seed)) .lt. 1.2d0**2) jet = jet + p(:,i)
        enddo
        hard = min(1d0, pt(jet) / {full_rate_pt})**2
        central = min(1d0, {max_rapidity} / max(abs(rap(jet)), 1d-3))**8
        user_jet = max(user_jet, hard * central)
      enddo
      end

      double precision function user_b_pair(p)
c     1 if the two b quarks could be the subjets of one jet, and less the further they are from that.
      implicit none
      include 'nexternal.inc'
      double precision p(0:3,nexternal), pt, r2
      double precision distance, softer, inside, apart, hard
      integer i, n, b(nexternal), user_flavour
      n = 0
      do i = nincoming + 1, nexternal
        if (user_flavour(i) .eq. 5) then
          n = n + 1
          b(n) = i
        endif
      enddo
      distance = sqrt(r2(p(0,b(1)), p(0,b(2))))
      softer = min(pt(p(0,b(1))), pt(p(0,b(2))))

      inside = min(1d0, 1.05d0 / distance)**6
      apart = min(1d0, distance / 0.2d0)**2
      hard = min(1d0, softer / 12d0)**1.5d0
      user_b_pair = max(inside * apart * hard, {least_b_pair})
      end

      double precision function user_leptons_pt(p)
      implicit none
      include 'nexternal.inc'
      double precision p(0:3,nexternal), px, py
      integer i
      logical user_is_lepton
      px = 0d0
      py = 0d0
      do i = nincoming + 1, nexternal
        if (user_is_lepton(i)) then
          px = px + p(1,i)
          py = py + p(2,i)
        endif
      enddo
      user_leptons_pt = sqrt(px * px + py * py)
      end

      double precision function user_hardest_pt(p)
      implicit none
      include 'nexternal.inc'
      double precision p(0:3,nexternal), pt
      integer i
      user_hardest_pt = 0d0
      do i = nincoming + 1, nexternal
        user_hardest_pt = max(user_hardest_pt, pt(p(0,i)))
      enddo
      end

      logical function user_is_lepton(position)
      implicit none
      integer position, flavour, user_flavour
      flavour = user_flavour(position)
      user_is_lepton = flavour .ge. 11 .and. flavour .le. 16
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
