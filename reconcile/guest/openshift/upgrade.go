package openshift

import (
	"context"
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planctl/planctl/reconcile/planner"
)

const conflictTries = 5

// An upgradePatch is a merge patch of one very version of clusterversion/version. What is nil in it is removed.
type upgradePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		DesiredUpdate *requestPatch `json:"desiredUpdate"`
	} `json:"spec"`
}

// A requestPatch leaves nothing of an earlier request but the risks that a person has accepted.
type requestPatch struct {
	Version      *string `json:"version"`
	Image        *string `json:"image"`
	Force        *bool   `json:"force"`
	Architecture *string `json:"architecture"`
	Mode         *string `json:"mode"`
}

// changeUpgrade decides on a fresh copy, and again if the cluster or a person writes in between.
func (s session) changeUpgrade(ctx context.Context, a planner.Action) error {
	for try := 1; ; try++ {
		version, err := read[clusterVersion](ctx, s.client, versionResource, versionName)
		if err != nil {
			return err
		}
		var patch *upgradePatch
		if a.Verb == planner.Delete {
			patch = version.withdrawal(a.Name)
		} else {
			patch, err = version.request(a.Name)
		}
		if patch == nil {
			return err
		}
		body, err := json.Marshal(patch)
		if err != nil {
			return err
		}
		_, err = s.dynamic.Resource(versionResource).Patch(ctx, versionName, types.MergePatchType, body, metav1.PatchOptions{})
		if !apierrors.IsConflict(err) || try == conflictTries {
			return err
		}
	}
}

// request returns nil on an error, and if the cluster has been asked already.
func (v clusterVersion) request(wanted string) (*upgradePatch, error) {
	switch now := v.summary(); {
	case now.Target == wanted || now.Target == "" && now.Running == wanted:
		return nil, nil
	case now.Running == "":
		return nil, errors.New("the cluster has yet to finish its install")
	}
	offered, whyNot := v.offer(wanted)
	if whyNot != "" {
		return nil, errors.New(whyNot)
	}
	return v.patch(&wanted, &requestPatch{Version: &offered.Version, Image: &offered.Image}), nil
}

// withdrawal returns nil unless the request is planctl's, and refused. One that has no answer yet may be accepted
// at this moment, and without it the cluster would turn back.
func (v clusterVersion) withdrawal(unwanted string) *upgradePatch {
	switch now := v.summary(); {
	case now.Target != unwanted || !now.Own || now.Refusal == "":
		return nil
	case len(v.Spec.DesiredUpdate.AcceptRisks) > 0:
		return v.patch(nil, new(requestPatch))
	}
	return v.patch(nil, nil)
}

func (v clusterVersion) patch(mark *string, request *requestPatch) *upgradePatch {
	patch := new(upgradePatch)
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = v.Metadata.ResourceVersion, map[string]*string{markUpgrade: mark}
	patch.Spec.DesiredUpdate = request
	return patch
}
