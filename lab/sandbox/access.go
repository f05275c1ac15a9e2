package sandbox

import (
	"bytes"
	"crypto/rand"
	"encoding/csv"
	"encoding/pem"
	"fmt"
	"os"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	loopback = "127.0.0.1"

	authorityFile   = privateDir + "/ca.crt" // its key signs the serving certificate and is then thrown away
	servingCertFile = privateDir + "/serving.crt"
	servingKeyFile  = privateDir + "/serving.key"
	accountKeyFile  = privateDir + "/service-accounts.key"
	tokensFile      = privateDir + "/tokens.csv" // in the format of kube-apiserver's --token-auth-file

	certificateLife = 100 * 365 * 24 * time.Hour // a folder must not expire
)

// An identity is a user of the API server.
type identity struct{ name, group string }

// The scheduler has only the rights of the stock one. The controllers share one
// identity, since a service account for each would add seconds to the start.
var (
	administrator     = identity{"admin", user.SystemPrivilegedGroup}
	controllerManager = identity{user.KubeControllerManager, user.SystemPrivilegedGroup}
	kubelets          = identity{"kubelets", user.SystemPrivilegedGroup}
	scheduler         = identity{user.KubeScheduler, user.AllAuthenticated}
)

// access is what it takes to reach the API server.
type access struct {
	server    string
	authority []byte
	tokens    map[identity]string
}

// loadAccess reads the folder's credentials, which it makes on first use.
func loadAccess(server string) (*access, error) {
	if !fileutil.Exist(tokensFile) {
		if err := generateCredentials(); err != nil {
			return nil, fmt.Errorf("generating credentials: %w", err)
		}
	}
	authority, err := os.ReadFile(authorityFile)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(tokensFile)
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(bytes.NewReader(data))
	reader.FieldsPerRecord = 4
	rows, err := reader.ReadAll()
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", tokensFile, err)
	}
	a := &access{server: server, authority: authority, tokens: map[identity]string{}}
	for _, row := range rows {
		a.tokens[identity{name: row[1], group: row[3]}] = row[0]
	}
	return a, nil
}

func generateCredentials() error {
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKeyWithOptions(
		cert.SelfSignedCertKeyOptions{Host: loopback, AlternateDNS: []string{"localhost"}, MaxAge: certificateLife})
	if err != nil {
		return err
	}
	_, authority := pem.Decode(servingCert) // it follows the certificate that it signed
	accountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	var tokens []byte
	for _, id := range []identity{administrator, controllerManager, kubelets, scheduler} {
		tokens = fmt.Appendf(tokens, "%s,%s,%s,%s\n", rand.Text(), id.name, id.name, id.group)
	}
	files := map[string][]byte{authorityFile: authority, servingCertFile: servingCert, servingKeyFile: servingKey, accountKeyFile: accountKey}
	for path, data := range files {
		if err := writePrivate(path, data); err != nil {
			return err
		}
	}
	return writePrivate(tokensFile, tokens) // last, as it marks the set as complete
}

func (a *access) config(id identity) *rest.Config {
	return &rest.Config{Host: a.server, BearerToken: a.tokens[id], TLSClientConfig: rest.TLSClientConfig{CAData: a.authority}}
}

func (a *access) client(id identity) (kubernetes.Interface, error) {
	config := a.config(id)
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	return kubernetes.NewForConfig(config)
}

// writeKubeconfig writes a kubeconfig that refers to no other file.
func (a *access) writeKubeconfig(path string, id identity) error {
	const name = "berth-sandbox"
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: a.server, CertificateAuthorityData: a.authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: a.tokens[id]}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return writePrivate(path, data)
}
