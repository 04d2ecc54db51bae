package kubeconfig

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcertificatesv1 "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	// shortestLife is the least that the API takes.
	shortestLife = 10 * time.Minute
	signLimit    = 30 * time.Second
)

// Request has a cluster sign a client certificate for a new key, and returns how to reach it with that.
// config has to be allowed to approve such a request.
func Request(ctx context.Context, config *rest.Config, user string, groups []string, life time.Duration) (*rest.Config, error) {
	if life < shortestLife {
		return nil, fmt.Errorf("a cluster signs no certificate for less than %s", shortestLife)
	}
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	asked, err := cert.MakeCSR(key, &pkix.Name{CommonName: user, Organization: groups}, nil, nil)
	if err != nil {
		return nil, err
	}
	signed := rest.AnonymousClientConfig(config)
	signed.KeyData = keyPEM
	signed.CertData, err = sign(ctx, config, certificatesv1.CertificateSigningRequestSpec{
		Request: asked, SignerName: certificatesv1.KubeAPIServerClientSignerName,
		ExpirationSeconds: new(int32(min(life.Seconds(), math.MaxInt32))),
		Usages:            []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
	})
	if err != nil {
		return nil, fmt.Errorf("it has signed no certificate: %s", Brief(err))
	}
	return signed, nil
}

// sign leaves the request to the cluster, which removes it after an hour.
func sign(ctx context.Context, config *rest.Config, spec certificatesv1.CertificateSigningRequestSpec) ([]byte, error) {
	api, err := Connect(config)
	if err != nil {
		return nil, err
	}
	defer api.Close()
	client, err := typedcertificatesv1.NewForConfigAndClient(api.Config, api.HTTP)
	if err != nil {
		return nil, err
	}
	requests := client.CertificateSigningRequests()
	request, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{GenerateName: "planctl-"}, Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	name := request.Name
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "PlanctlKubeconfig",
	}}
	if _, err := requests.UpdateApproval(ctx, name, request, metav1.UpdateOptions{}); err != nil {
		return nil, err
	}
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, signLimit, true, func(ctx context.Context) (bool, error) {
		request, err = requests.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		for _, condition := range request.Status.Conditions {
			if condition.Type == certificatesv1.CertificateFailed {
				return false, fmt.Errorf("its signer refuses the request %s: %.400q", name, condition.Message)
			}
		}
		return len(request.Status.Certificate) > 0, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return nil, errors.New("the request " + name + " is approved, and no controller signs it")
	} else if err != nil {
		return nil, err
	}
	return request.Status.Certificate, nil
}
