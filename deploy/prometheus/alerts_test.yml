# promtool test rules deploy/prometheus/alerts_test.yml
# Each case has series that must alert, and near misses that must not.
rule_files: [alerts.yml]
tests:
  - name: quorum
    interval: 1m
    input_series:
      - {series: 'planctl_voters{cluster="whole"}', values: 3x30}
      - {series: 'planctl_voters_ready{cluster="whole"}', values: 3x30}
      - {series: 'planctl_quorum_formed{cluster="whole"}', values: 1x30}
      - {series: 'planctl_voters{cluster="single"}', values: 1x30}
      - {series: 'planctl_voters_ready{cluster="single"}', values: 1x30}
      - {series: 'planctl_quorum_formed{cluster="single"}', values: 1x30}
      - {series: 'planctl_voters{cluster="five"}', values: 5x30}
      - {series: 'planctl_voters_ready{cluster="five"}', values: 4x30}
      - {series: 'planctl_quorum_formed{cluster="five"}', values: 1x30}
      - {series: 'planctl_voters{cluster="new"}', values: 3x30}
      - {series: 'planctl_voters_ready{cluster="new"}', values: 0x30}
      - {series: 'planctl_quorum_formed{cluster="new"}', values: 0x30}
      - {series: 'planctl_voters{cluster="short"}', values: 3x30}
      - {series: 'planctl_voters_ready{cluster="short"}', values: 2x30}
      - {series: 'planctl_quorum_formed{cluster="short"}', values: 1x30}
      - {series: 'planctl_voters{cluster="pair"}', values: 2x30}
      - {series: 'planctl_voters_ready{cluster="pair"}', values: 1x30}
      - {series: 'planctl_quorum_formed{cluster="pair"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 1m, alertname: PlanctlQuorumLost}
      - {eval_time: 14m, alertname: PlanctlQuorumAtRisk}
      - eval_time: 20m
        alertname: PlanctlQuorumLost
        exp_alerts:
          - exp_labels: {severity: critical, cluster: pair}
            exp_annotations: {summary: "pair has lost quorum. Voters ready: 1"}
      - eval_time: 20m
        alertname: PlanctlQuorumAtRisk
        exp_alerts:
          - exp_labels: {severity: critical, cluster: short}
            exp_annotations: {summary: "short cannot spare another voter. Voters ready: 2"}

  - name: convergence
    interval: 1m
    input_series:
      - {series: 'planctl_actions_pending{cluster="slow"}', values: 2x90}
      - {series: 'planctl_actions_pending{cluster="done"}', values: 2x40 0x50}
      - {series: 'planctl_actions_pending{cluster="held"}', values: 2x90}
      - {series: 'planctl_actions_held{cluster="held"}', values: 1x90}
      - {series: 'planctl_cluster_failed{cluster="failed"}', values: 1x90}
      - {series: 'planctl_actions_held{cluster="failed"}', values: 1x90}
      - {series: 'planctl_cluster_observed{cluster="unchecked"}', values: 0x90}
      - {series: 'planctl_actions_pending{cluster="unchecked"}', values: 0x90}
      - {series: 'planctl_cluster_observed{cluster="unobserved"}', values: 0x90}
      - {series: 'planctl_cluster_failed{cluster="paused"}', values: 1x90}
      - {series: 'planctl_cluster_paused{cluster="paused"}', values: 1x90}
    alert_rule_test:
      - {eval_time: 59m, alertname: PlanctlNotConverging}
      - eval_time: 70m
        alertname: PlanctlNotConverging
        exp_alerts:
          - exp_labels: {severity: warning, cluster: slow}
            exp_annotations: {summary: slow has had errors or unfinished actions for an hour}
          - exp_labels: {severity: warning, cluster: failed}
            exp_annotations: {summary: failed has had errors or unfinished actions for an hour}
          - exp_labels: {severity: warning, cluster: unchecked}
            exp_annotations: {summary: unchecked has had errors or unfinished actions for an hour}

  - name: holds and orphans, from two replicas of which one goes
    interval: 1m
    input_series:
      - {series: 'planctl_holds{instance="a", cluster="edge", reason="approval"}', values: 2x100}
      - {series: 'planctl_holds{instance="b", cluster="edge", reason="approval"}', values: 2x250}
      - {series: 'planctl_holds{instance="b", cluster="shop", reason="window"}', values: 2x250}
      - {series: 'planctl_holds{instance="b", cluster="old", reason="orphan"}', values: 1x250}
      - {series: 'planctl_cluster_orphan{instance="a", cluster="old"}', values: 1x100}
      - {series: 'planctl_cluster_orphan{instance="b", cluster="old"}', values: 1x250}
      - {series: 'planctl_cluster_orphan{instance="b", cluster="edge"}', values: 0x250}
    alert_rule_test:
      - {eval_time: 59m, alertname: PlanctlOrphan}
      - {eval_time: 239m, alertname: PlanctlHeldTooLong}
      - eval_time: 70m
        alertname: PlanctlOrphan
        exp_alerts:
          - exp_labels: {severity: warning, cluster: old}
            exp_annotations: {summary: old exists and has no plan}
      - eval_time: 245m
        alertname: PlanctlHeldTooLong
        exp_alerts:
          - exp_labels: {severity: warning, cluster: edge, reason: approval}
            exp_annotations: {summary: "edge has waited four hours for a person: approval"}

  - name: plans
    interval: 1m
    input_series:
      - {series: planctl_plans_invalid, values: 0x9 2x9 0x9}
      - {series: 'planctl_source_up{instance="refused"}', values: 0x29 1x60}
      - {series: 'planctl_source_up{instance="hung"}', values: 1x90}
      - {series: 'planctl_source_last_success_timestamp_seconds{instance="hung"}', values: 0x90}
      - {series: 'planctl_source_up{instance="well"}', values: 1x90}
      - {series: 'planctl_source_last_success_timestamp_seconds{instance="well"}', values: 0+60x90}
    alert_rule_test:
      - {eval_time: 14m, alertname: PlanctlInvalidPlan}
      - eval_time: 16m
        alertname: PlanctlInvalidPlan
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Plan files with an error: 2. Their clusters get no repairs"}
      - {eval_time: 21m, alertname: PlanctlInvalidPlan}
      - {eval_time: 14m, alertname: PlanctlGitStale}
      - eval_time: 20m
        alertname: PlanctlGitStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: refused}
            exp_annotations: {summary: refused does not get the newest plans}
      - eval_time: 80m
        alertname: PlanctlGitStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: hung}
            exp_annotations: {summary: hung does not get the newest plans}
      - {eval_time: 90m, alertname: PlanctlDown}
      - eval_time: 105m
        alertname: PlanctlDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No planctl daemon is being scraped}

  - name: commit statuses
    interval: 1m
    input_series:
      - {series: 'planctl_commit_statuses_total{instance="expired", result="error"}', values: 0 5x11 6x11 7x11 8x11}
      - {series: 'planctl_commit_statuses_total{instance="once", result="error"}', values: 0 1x47}
      - {series: 'planctl_commit_statuses_total{instance="once", result="success"}', values: 0+1x48}
    alert_rule_test:
      - {eval_time: 29m, alertname: PlanctlCommitStatusesFail}
      - eval_time: 35m
        alertname: PlanctlCommitStatusesFail
        exp_alerts:
          - exp_labels: {severity: warning, instance: expired}
            exp_annotations: {summary: expired cannot post commit statuses}

  - name: sites
    interval: 1m
    input_series:
      - {series: 'planctl_site_up{site="east"}', values: 1x40}
      - {series: 'planctl_site_up{site="west"}', values: 0x40}
      - {series: 'planctl_cloud_requests_total{site="east", service="compute", status="200"}', values: 0+30x40}
      - {series: 'planctl_cloud_requests_total{site="east", service="compute", status="503"}', values: 0+10x40}
      - {series: 'planctl_cloud_requests_total{site="east", service="network", status="200"}', values: 0+30x40}
      - {series: 'planctl_cloud_requests_total{site="east", service="network", status="404"}', values: 0+30x40}
      - {series: 'planctl_cloud_requests_total{site="east", service="network", status="500"}', values: 0+1x40}
      - {series: 'planctl_quota_used{site="east", quota="cores"}', values: 95x40}
      - {series: 'planctl_quota_limit{site="east", quota="cores"}', values: 100x40}
      - {series: 'planctl_quota_used{site="east", quota="ports"}', values: 89x40}
      - {series: 'planctl_quota_limit{site="east", quota="ports"}', values: 100x40}
      - {series: 'planctl_quota_used{site="east", quota="routers"}', values: 1x40}
      - {series: 'planctl_quota_limit{site="east", quota="routers"}', values: 0x40}
      - {series: 'planctl_site_led{instance="a", site="east"}', values: 1x40}
      - {series: 'planctl_site_led{instance="b", site="east"}', values: 0x40}
      - {series: 'planctl_site_led{instance="a", site="west"}', values: 0x40}
      - {series: 'planctl_site_led{instance="b", site="west"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 4m, alertname: PlanctlSiteWithoutLeader}
      - {eval_time: 9m, alertname: PlanctlSiteDown}
      - {eval_time: 14m, alertname: PlanctlCloudErrors}
      - {eval_time: 29m, alertname: PlanctlQuotaNearlyUsed}
      - eval_time: 35m
        alertname: PlanctlSiteDown
        exp_alerts:
          - exp_labels: {severity: warning, site: west}
            exp_annotations: {summary: Site west cannot be observed}
      - eval_time: 35m
        alertname: PlanctlCloudErrors
        exp_alerts:
          - exp_labels: {severity: warning, site: east, service: compute}
            exp_annotations: {summary: 25% of the requests to compute on east fail}
      - eval_time: 35m
        alertname: PlanctlQuotaNearlyUsed
        exp_alerts:
          - exp_labels: {severity: warning, site: east, quota: cores}
            exp_annotations: {summary: "east has used 95% of its quota: cores"}
      - eval_time: 35m
        alertname: PlanctlSiteWithoutLeader
        exp_alerts:
          - exp_labels: {severity: warning, site: west}
            exp_annotations: {summary: No replica writes on site west}

  - name: backups and certificates
    interval: 1m
    input_series:
      - {series: 'planctl_backup_interval_seconds{cluster="daily"}', values: 86400x100}
      - {series: 'planctl_backup_last_success_timestamp_seconds{cluster="daily"}', values: 0x100}
      - {series: 'planctl_backup_interval_seconds{cluster="late"}', values: 600x100}
      - {series: 'planctl_backup_last_success_timestamp_seconds{cluster="late"}', values: 0x100}
      - {series: 'planctl_backup_interval_seconds{cluster="never"}', values: 86400x100}
      - {series: 'planctl_quorum_formed{cluster="never"}', values: 1x100}
      - {series: 'planctl_backup_interval_seconds{cluster="new"}', values: 600x100}
      - {series: 'planctl_quorum_formed{cluster="new"}', values: 0x100}
      - {series: 'planctl_backup_interval_seconds{instance="a", cluster="shared"}', values: 600x100}
      - {series: 'planctl_backup_last_success_timestamp_seconds{instance="a", cluster="shared"}', values: 0x100}
      - {series: 'planctl_backup_interval_seconds{instance="b", cluster="shared"}', values: 600x100}
      - {series: 'planctl_backup_last_success_timestamp_seconds{instance="b", cluster="shared"}', values: 0+60x100}
      - {series: 'planctl_certificate_expiry_timestamp_seconds{cluster="shop", node="shop-ctlplane-0"}', values: 2332800x100}
      - {series: 'planctl_certificate_expiry_timestamp_seconds{cluster="shop", node="shop-ctlplane-1"}', values: 2505600x100}
      - {series: 'planctl_kubeconfig_expiry_timestamp_seconds{cluster="shop"}', values: 7689600x100}
      - {series: 'planctl_kubeconfig_expiry_timestamp_seconds{cluster="token"}', values: 86400x100}
      - {series: 'planctl_kubeconfig_expiry_timestamp_seconds{cluster="young"}', values: 7862400x100}
      - {series: 'planctl_certificate_expiry_timestamp_seconds{cluster="young", node="young-ctlplane-0"}', values: 7862400x100}
    alert_rule_test:
      - eval_time: 90m
        alertname: PlanctlCAExpiring
        exp_alerts:
          - exp_labels: {severity: warning, cluster: shop}
            exp_annotations: {summary: A CA of shop expires in under 90 days}
      - {eval_time: 59m, alertname: PlanctlBackupOverdue}
      - {eval_time: 14m, alertname: PlanctlCertificateExpiring}
      - eval_time: 90m
        alertname: PlanctlBackupOverdue
        exp_alerts:
          - exp_labels: {severity: warning, cluster: late}
            exp_annotations: {summary: The backup of late has been overdue for an hour}
          - exp_labels: {severity: warning, cluster: never}
            exp_annotations: {summary: The backup of never has been overdue for an hour}
      - eval_time: 90m
        alertname: PlanctlCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, cluster: shop, node: shop-ctlplane-0}
            exp_annotations: {summary: The certificates of shop-ctlplane-0 expire in under 28 days}

  - name: installs
    interval: 1m
    input_series:
      - {series: 'planctl_openshift_phase{cluster="normal", phase="bootstrapping"}', values: 1x39 0x110}
      - {series: 'planctl_openshift_phase{cluster="normal", phase="installing"}', values: 0x39 1x49 0x60}
      - {series: 'planctl_openshift_phase{cluster="normal", phase="failed"}', values: 0x150}
      - {series: 'planctl_actions_pending{cluster="normal"}', values: 3x95 0x54}
      - {series: 'planctl_voters{cluster="normal"}', values: 3x150}
      - {series: 'planctl_voters_ready{cluster="normal"}', values: 2x29 1x9 2x29 3x80}
      - {series: 'planctl_quorum_formed{cluster="normal"}', values: 1x150}
      - {series: 'planctl_openshift_phase{cluster="overdue", phase="bootstrapping"}', values: 1x119 0x30}
      - {series: 'planctl_openshift_phase{cluster="overdue", phase="failed"}', values: 0x119 1x30}
      - {series: 'planctl_voters{cluster="overdue"}', values: 3x150}
      - {series: 'planctl_voters_ready{cluster="overdue"}', values: 2x150}
      - {series: 'planctl_quorum_formed{cluster="overdue"}', values: 1x150}
      - {series: 'planctl_openshift_phase{cluster="erring", phase="installing"}', values: 1x150}
      - {series: 'planctl_cluster_failed{cluster="erring"}', values: 1x150}
      - {series: 'planctl_openshift_phase{cluster="unbuilt", phase="preparing"}', values: 1x150}
      - {series: 'planctl_openshift_phase{cluster="unbuilt", phase="installing"}', values: 0x150}
      - {series: 'planctl_actions_pending{cluster="unbuilt"}', values: 9x150}
    alert_rule_test:
      - {eval_time: 25m, alertname: PlanctlQuorumAtRisk}
      - {eval_time: 38m, alertname: PlanctlQuorumLost}
      - {eval_time: 124m, alertname: PlanctlInstallFailed}
      - eval_time: 93m
        alertname: PlanctlNotConverging
        exp_alerts:
          - exp_labels: {severity: warning, cluster: erring}
            exp_annotations: {summary: "erring has had errors or unfinished actions for an hour"}
          - exp_labels: {severity: warning, cluster: unbuilt}
            exp_annotations: {summary: "unbuilt has had errors or unfinished actions for an hour"}
      - eval_time: 126m
        alertname: PlanctlInstallFailed
        exp_alerts:
          - exp_labels: {severity: warning, cluster: overdue}
            exp_annotations: {summary: "The install of OpenShift on overdue has failed"}
      - eval_time: 140m
        alertname: PlanctlQuorumAtRisk
        exp_alerts:
          - exp_labels: {severity: critical, cluster: overdue}
            exp_annotations: {summary: "overdue cannot spare another voter. Voters ready: 2"}

  - name: upgrades
    interval: 5m
    input_series:
      - {series: 'planctl_openshift_phase{cluster="normal", phase="upgrading"}', values: 1x72 0x80}
      - {series: 'planctl_actions_pending{cluster="normal"}', values: 1x72 0x80}
      - {series: 'planctl_openshift_phase{cluster="pausing", phase="upgrading"}', values: 1x72 0x80}
      - {series: 'planctl_holds{cluster="pausing", reason="upgrade"}', values: 2x72}
      - {series: 'planctl_openshift_phase{cluster="endless", phase="upgrading"}', values: 1x150}
      - {series: 'planctl_holds{cluster="pool", reason="upgrade"}', values: 1x150}
      - {series: 'planctl_holds{cluster="weekend", reason="upgrade"}', values: 3x150}
      - {series: 'planctl_openshift_upgrade_held{cluster="weekend", reason="window"}', values: 1x150}
      - {series: 'planctl_openshift_upgrade_held{cluster="refused", reason="blocked"}', values: 1x150}
      - {series: 'planctl_openshift_phase{cluster="failing", phase="upgrading"}', values: 1x150}
      - {series: 'planctl_openshift_upgrade_held{cluster="failing", reason="stuck"}', values: 1x150}
    alert_rule_test:
      - {eval_time: 5h, alertname: PlanctlNotConverging}
      - {eval_time: 5h, alertname: PlanctlHeldTooLong}
      - {eval_time: 29m, alertname: PlanctlUpgradeBlocked}
      - {eval_time: 719m, alertname: PlanctlUpgradeSlow}
      - eval_time: 35m
        alertname: PlanctlUpgradeBlocked
        exp_alerts:
          - exp_labels: {severity: warning, cluster: refused, reason: blocked}
            exp_annotations: {summary: "The upgrade of refused cannot go on: blocked"}
          - exp_labels: {severity: warning, cluster: failing, reason: stuck}
            exp_annotations: {summary: "The upgrade of failing cannot go on: stuck"}
      - eval_time: 725m
        alertname: PlanctlUpgradeSlow
        exp_alerts:
          - exp_labels: {severity: warning, cluster: endless}
            exp_annotations: {summary: "endless has been upgrading or rebooting its nodes for 12 hours"}
          - exp_labels: {severity: warning, cluster: pool}
            exp_annotations: {summary: "pool has been upgrading or rebooting its nodes for 12 hours"}

  - name: quorum in an upgrade
    interval: 1m
    input_series:
      - {series: 'planctl_openshift_phase{cluster="single", phase="upgrading"}', values: 1x60}
      - {series: 'planctl_voters{cluster="single"}', values: 1x60}
      - {series: 'planctl_voters_ready{cluster="single"}', values: 1x9 0x14 1x35}
      - {series: 'planctl_quorum_formed{cluster="single"}', values: 1x60}
      - {series: 'planctl_openshift_phase{cluster="gone", phase="upgrading"}', values: 1x60}
      - {series: 'planctl_voters{cluster="gone"}', values: 1x60}
      - {series: 'planctl_voters_ready{cluster="gone"}', values: 1x9 0x50}
      - {series: 'planctl_quorum_formed{cluster="gone"}', values: 1x60}
      - {series: 'planctl_openshift_phase{cluster="three", phase="upgrading"}', values: 1x60}
      - {series: 'planctl_voters{cluster="three"}', values: 3x60}
      - {series: 'planctl_voters_ready{cluster="three"}', values: 3x9 1x14 3x35}
      - {series: 'planctl_quorum_formed{cluster="three"}', values: 1x60}
    alert_rule_test:
      - eval_time: 20m
        alertname: PlanctlQuorumLost
        exp_alerts:
          - exp_labels: {severity: critical, cluster: three}
            exp_annotations: {summary: "three has lost quorum. Voters ready: 1"}
      - eval_time: 45m
        alertname: PlanctlQuorumLost
        exp_alerts:
          - exp_labels: {severity: critical, cluster: gone}
            exp_annotations: {summary: "gone has lost quorum. Voters ready: 0"}

  # It powers off from minute 10, is off from 25, wakes from 300 and is up at 325. Then its voters flap, its backup
  # follows at 330, and a rollout renews its certificates until 380. Replica b lags by 5 minutes.
  - name: a sleep fires nothing
    interval: 1m
    input_series:
      - {series: planctl_source_up, values: 1x420}
      - {series: 'planctl_cluster_asleep{instance="a", cluster="dev"}', values: 0x9 1x314 0x95}
      - {series: 'planctl_cluster_sleep_phase{instance="a", cluster="dev", phase="stopping"}', values: _x10 1x14 stale}
      - {series: 'planctl_cluster_sleep_phase{instance="a", cluster="dev", phase="asleep"}', values: _x25 1x274 stale}
      - {series: 'planctl_cluster_sleep_phase{instance="a", cluster="dev", phase="waking"}', values: _x300 1x24 stale}
      - {series: 'planctl_voters{instance="a", cluster="dev"}', values: 3x420}
      - {series: 'planctl_voters_ready{instance="a", cluster="dev"}', values: 3x9 0x294 2x19 3 1x4 3x89}
      - {series: 'planctl_quorum_formed{instance="a", cluster="dev"}', values: 1x420}
      - {series: 'planctl_actions_pending{instance="a", cluster="dev"}', values: 0x9 5x14 0x274 5x79 0x40}
      - {series: 'planctl_cluster_observed{instance="a", cluster="dev"}', values: 1x299 0x19 1x100}
      - {series: 'planctl_backup_interval_seconds{instance="a", cluster="dev"}', values: 7200x420}
      - {series: 'planctl_backup_last_success_timestamp_seconds{instance="a", cluster="dev"}', values: 0x329 19800x90}
      - {series: 'planctl_certificate_expiry_timestamp_seconds{instance="a", cluster="dev", node="dev-ctlplane-0"}', values: _x305 2332800x74 stale}
      - {series: 'planctl_cluster_asleep{instance="b", cluster="dev"}', values: 0x14 1x314 0x90}
      - {series: 'planctl_voters{instance="b", cluster="dev"}', values: 3x420}
      - {series: 'planctl_voters_ready{instance="b", cluster="dev"}', values: 3x9 0x319 3x90}
      - {series: 'planctl_quorum_formed{instance="b", cluster="dev"}', values: 1x420}
      - {series: 'planctl_cluster_asleep{cluster="aged"}', values: 1x420}
      - {series: 'planctl_kubeconfig_expiry_timestamp_seconds{cluster="aged"}', values: _x300 86400x24 stale}
      - {series: 'planctl_certificate_expiry_timestamp_seconds{cluster="aged", node="aged-ctlplane-0"}', values: _x300 86400x24 stale}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[7h])
        eval_time: 420m
        exp_samples: []

  # All are due to wake at minute 60, but for stuck and braked, which are to go to sleep.
  - name: faults around a sleep
    interval: 1m
    input_series:
      - {series: 'planctl_cluster_asleep{cluster="off"}', values: 1x150}
      - {series: 'planctl_cluster_sleep_phase{cluster="off", phase="waking"}', values: _x60 1x90}
      - {series: 'planctl_voters{cluster="off"}', values: 3x150}
      - {series: 'planctl_voters_ready{cluster="off"}', values: 0x150}
      - {series: 'planctl_quorum_formed{cluster="off"}', values: 1x150}
      - {series: 'planctl_cluster_failed{cluster="off"}', values: 0x59 1x90}
      - {series: 'planctl_cluster_asleep{cluster="slow"}', values: 1x119 0x30}
      - {series: 'planctl_cluster_sleep_phase{cluster="slow", phase="waking"}', values: _x60 1x59 stale}
      - {series: 'planctl_voters{cluster="slow"}', values: 3x150}
      - {series: 'planctl_voters_ready{cluster="slow"}', values: 0x64 2x85}
      - {series: 'planctl_quorum_formed{cluster="slow"}', values: 1x150}
      - {series: 'planctl_cluster_asleep{cluster="broken"}', values: 1x69 0x80}
      - {series: 'planctl_voters{cluster="broken"}', values: 3x150}
      - {series: 'planctl_voters_ready{cluster="broken"}', values: 0x150}
      - {series: 'planctl_quorum_formed{cluster="broken"}', values: 1x150}
      - {series: 'planctl_backup_interval_seconds{cluster="broken"}', values: 600x150}
      - {series: 'planctl_cluster_sleep_phase{cluster="stuck", phase="stopping"}', values: _x60 1x90}
      - {series: 'planctl_cluster_sleep_phase{cluster="braked", phase="stopping"}', values: _x60 1x90}
      - {series: 'planctl_cluster_paused{cluster="braked"}', values: 1x150}
    alert_rule_test:
      - {eval_time: 89m, alertname: PlanctlNotWaking}
      - {eval_time: 89m, alertname: PlanctlNotSleeping}
      - {eval_time: 125m, alertname: PlanctlBackupOverdue}
      - eval_time: 95m
        alertname: PlanctlNotWaking
        exp_alerts:
          - exp_labels: {severity: critical, cluster: "off"}
            exp_annotations: {summary: "off was to wake half an hour ago, and has no quorum. Voters ready: 0"}
      - eval_time: 95m
        alertname: PlanctlNotSleeping
        exp_alerts:
          - exp_labels: {severity: warning, cluster: stuck}
            exp_annotations: {summary: stuck has been powering off for half an hour}
      - eval_time: 85m
        alertname: PlanctlQuorumLost
        exp_alerts:
          - exp_labels: {severity: critical, cluster: broken}
            exp_annotations: {summary: "broken has lost quorum. Voters ready: 0"}
      - eval_time: 140m
        alertname: PlanctlQuorumAtRisk
        exp_alerts:
          - exp_labels: {severity: critical, cluster: slow}
            exp_annotations: {summary: "slow cannot spare another voter. Voters ready: 2"}
      - eval_time: 140m
        alertname: PlanctlNotConverging
        exp_alerts:
          - exp_labels: {severity: warning, cluster: "off"}
            exp_annotations: {summary: off has had errors or unfinished actions for an hour}
      - eval_time: 140m
        alertname: PlanctlBackupOverdue
        exp_alerts:
          - exp_labels: {severity: warning, cluster: broken}
            exp_annotations: {summary: The backup of broken has been overdue for an hour}

  - name: a pause, whose reason is no template
    interval: 1m
    input_series:
      - {series: 'planctl_cluster_pause_timestamp_seconds{instance="a", cluster="shop", paused_by="ann on desk", reason="{{ $value }} <b>"}', values: 1800000000x9 stale}
      - {series: 'planctl_cluster_pause_timestamp_seconds{instance="b", cluster="shop", paused_by="ann on desk", reason="{{ $value }} <b>"}', values: 1800000000x9 stale}
      - {series: 'planctl_cluster_paused{cluster="in-plans"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: PlanctlPaused}
      - eval_time: 6m
        alertname: PlanctlPaused
        exp_alerts:
          - exp_labels: {severity: warning, cluster: shop, paused_by: ann on desk, reason: "{{ $value }} <b>"}
            exp_annotations: {summary: "shop was paused by ann on desk at 2027-01-15 08:00:00 +0000 UTC: {{ $value }} <b>"}
      - {eval_time: 11m, alertname: PlanctlPaused}
