# Alerts for planctl serve. docs/how-to/monitoring.md says what to do about each.
# Replicas all report the whole fleet, so the rules join their series. Give each fleet a job of its own.
groups:
  - name: planctl
    rules:
      # An upgrade reboots each voter, which one or two cannot spare. They get half an hour for that.
      # After a sleep, the voters get ten minutes to settle.
      - alert: PlanctlQuorumLost
        expr: |
          max by (job, cluster) (planctl_voters_ready <= planctl_voters / 2 and planctl_quorum_formed == 1)
            unless on (job, cluster) planctl_openshift_phase{phase=~"bootstrapping|installing"} == 1
            unless on (job, cluster) (
              planctl_voters <= 2 and max_over_time(planctl_voters_ready[30m]) == planctl_voters
              and on (job, cluster) planctl_openshift_phase{phase="upgrading"} == 1
            )
            unless on (job, cluster) max_over_time(planctl_cluster_asleep[10m]) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} has lost quorum. Voters ready: {{ $value }}"

      - alert: PlanctlQuorumAtRisk
        expr: |
          max by (job, cluster) (
            planctl_voters_ready == floor(planctl_voters / 2) + 1
            and planctl_voters_ready < planctl_voters
            and planctl_quorum_formed == 1
          ) unless on (job, cluster) planctl_openshift_phase{phase=~"bootstrapping|installing"} == 1
            unless on (job, cluster) planctl_cluster_asleep == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} cannot spare another voter. Voters ready: {{ $value }}"

      # This stands in for PlanctlQuorumLost, also where a pause or a hold keeps the VMs off.
      - alert: PlanctlNotWaking
        expr: |
          max by (job, cluster) (
            planctl_voters_ready <= planctl_voters / 2 and planctl_quorum_formed == 1
            and ignoring (phase) planctl_cluster_sleep_phase{phase="waking"}
          )
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} was to wake half an hour ago, and has no quorum. Voters ready: {{ $value }}"

      - alert: PlanctlNotSleeping
        expr: |
          max by (job, cluster) (planctl_cluster_sleep_phase{phase="stopping"})
            unless on (job, cluster) planctl_cluster_paused == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has been powering off for half an hour"

      - alert: PlanctlPaused
        expr: max by (job, cluster, paused_by, reason) (planctl_cluster_pause_timestamp_seconds)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} was paused by {{ $labels.paused_by }} at {{ $value | humanizeTimestamp }}: {{ $labels.reason }}"

      # An install or an upgrade of OpenShift takes longer, and has alerts of its own. So has a sleep.
      - alert: PlanctlNotConverging
        expr: |
          max by (job, cluster) (
            (planctl_cluster_failed == 1 or (
              ((planctl_actions_pending > 0 unless planctl_actions_held > 0) or (planctl_cluster_observed == 0 and planctl_actions_pending))
              unless on (job, cluster) planctl_openshift_phase{phase=~"bootstrapping|installing|upgrading"} == 1
              unless on (job, cluster) planctl_cluster_asleep == 1
            ))
            unless planctl_cluster_paused == 1
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has had errors or unfinished actions for an hour"

      - alert: PlanctlHeldTooLong
        expr: max by (job, cluster, reason) (planctl_holds{reason!~"window|freeze|stage|soak|rollout|upgrade|paused|orphan"}) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has waited four hours for a person: {{ $labels.reason }}"

      - alert: PlanctlInstallFailed
        expr: max by (job, cluster) (planctl_openshift_phase{phase="failed"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The install of OpenShift on {{ $labels.cluster }} has failed"

      - alert: PlanctlUpgradeBlocked
        expr: max by (job, cluster, reason) (planctl_openshift_upgrade_held{reason=~"blocked|immutable|stuck|unhealthy"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The upgrade of {{ $labels.cluster }} cannot go on: {{ $labels.reason }}"

      # The hold also stands for a pool that reboots its nodes without an upgrade.
      - alert: PlanctlUpgradeSlow
        expr: |
          max by (job, cluster) (planctl_openshift_phase{phase="upgrading"} == 1 or planctl_holds{reason="upgrade"})
            unless on (job, cluster) planctl_openshift_upgrade_held
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has been upgrading or rebooting its nodes for 12 hours"

      - alert: PlanctlOrphan
        expr: max by (job, cluster) (planctl_cluster_orphan) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} exists and has no plan"

      # A sleeping cluster has no backup taken, so its hour begins when it is awake.
      - alert: PlanctlBackupOverdue
        expr: |
          max by (job, cluster) (planctl_backup_interval_seconds)
            unless max by (job, cluster) (planctl_backup_last_success_timestamp_seconds + planctl_backup_interval_seconds) > time()
            unless max by (job, cluster) (planctl_quorum_formed) == 0
            unless on (job, cluster) planctl_cluster_asleep == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The backup of {{ $labels.cluster }} has been overdue for an hour"

      # planctl starts to renew a certificate 30 days ahead. If that fell into a sleep, it gets an hour to catch up.
      - alert: PlanctlCertificateExpiring
        expr: |
          min by (job, cluster, node) (planctl_certificate_expiry_timestamp_seconds) - time() < 28 * 86400
            unless on (job, cluster) max_over_time(planctl_cluster_asleep[1h]) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The certificates of {{ $labels.node }} expire in under 28 days"

      # Only a kubeadm cluster has the second series. Any other may well have a short-lived token.
      - alert: PlanctlCAExpiring
        expr: |
          min by (job, cluster) (planctl_kubeconfig_expiry_timestamp_seconds) - time() < 90 * 86400
            and on (job, cluster) planctl_certificate_expiry_timestamp_seconds
            unless on (job, cluster) planctl_cluster_asleep == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A CA of {{ $labels.cluster }} expires in under 90 days"

      - alert: PlanctlInvalidPlan
        expr: max by (job) (planctl_plans_invalid) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Plan files with an error: {{ $value }}. Their clusters get no repairs"

      - alert: PlanctlGitStale
        expr: planctl_source_up == 0 or time() - planctl_source_last_success_timestamp_seconds > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not get the newest plans"

      - alert: PlanctlCommitStatusesFail
        expr: sum by (instance) (increase(planctl_commit_statuses_total{result="error"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot post commit statuses"

      - alert: PlanctlSiteDown
        expr: min by (job, site) (planctl_site_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Site {{ $labels.site }} cannot be observed"

      - alert: PlanctlCloudErrors
        expr: |
          sum by (job, site, service) (rate(planctl_cloud_requests_total{status=~"0|401|403|429|5.."}[10m]))
          / sum by (job, site, service) (rate(planctl_cloud_requests_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.service }} on {{ $labels.site }} fail"

      - alert: PlanctlQuotaNearlyUsed
        expr: max by (job, site, quota) (planctl_quota_used / (planctl_quota_limit > 0)) >= 0.9
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }} has used {{ $value | humanizePercentage }} of its quota: {{ $labels.quota }}"

      - alert: PlanctlSiteWithoutLeader
        expr: max by (job, site) (planctl_site_led) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No replica writes on site {{ $labels.site }}"

      - alert: PlanctlDown
        expr: absent(planctl_source_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No planctl daemon is being scraped
