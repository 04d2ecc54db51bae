# Copy this to .gitlab-ci.yml in the repository of plans. It reads these CI/CD variables:
#   COMMENT_TOKEN  a masked project access token with the scope api
#   CLOUDS_YAML    of the type File, for the live diff
#   DAEMON_URL     that of the daemon's status page, to wait for it after a push
#   DAEMON_TOKEN   of the type File, with the daemon's token
variables:
  PLANS: .
  RELEASE: latest # pin it to the daemon's version
  GIT_DEPTH: "0"

.planctl:
  image: docker.io/library/golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  before_script:
    - go install "github.com/planctl/planctl/cmd/planctl@$RELEASE"
    # Both jobs look at the plans as they will be after the merge.
    - git fetch origin "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/remotes/target"
    - git -c user.name=ci -c user.email=ci@planctl.invalid merge --no-edit refs/remotes/target
    - |
      post_diff() {
        status=0
        comment=$(mktemp)
        planctl diff "$PLANS" -o markdown "$@" >"$comment" || status=$?
        cat "$comment"
        if [ -n "$COMMENT_TOKEN" ] && [ -s "$comment" ]; then
          curl --fail --silent --show-error --output /dev/null --header "PRIVATE-TOKEN: $COMMENT_TOKEN" \
            --data-urlencode "body@$comment" \
            "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
        fi
        [ "$status" -le 1 ]
      }

# Needs no cloud credentials.
offline:
  extends: .planctl
  script:
    - post_diff --base refs/remotes/target

# Reads the sites. Its digest holds after the merge, as it is taken of the merged plans with their whole history.
# Give it the daemon's --age-key and --secrets-dir, if that has any.
live:
  extends: .planctl
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  script:
    - export OS_CLIENT_CONFIG_FILE="$CLOUDS_YAML"
    - post_diff

# Passes once the daemon has converged at the pushed commit.
landed:
  extends: .planctl
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $DAEMON_URL
  before_script:
    - go install "github.com/planctl/planctl/cmd/planctl@$RELEASE"
  script:
    - planctl wait "$PLANS" --server "$DAEMON_URL" --token-file "$DAEMON_TOKEN" --timeout 50m
