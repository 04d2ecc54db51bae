package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// The client has protobuf's own library encode its calls, so that it shares no mistake with the server.

// externalMessages lists each message's fields by their numbers, as NAME:TYPE. A type with [] is repeated.
var externalMessages = map[string]string{
	"Empty":    "",
	"ID":       "id:string",
	"Group":    "id:string minSize:int32 maxSize:int32",
	"Groups":   "nodeGroups:[]Group",
	"Node":     "providerID:string name:string",
	"OfNode":   "node:Node",
	"OneGroup": "nodeGroup:Group",
	"Size":     "targetSize:int32",
	"Delta":    "delta:int32 id:string",
	"Nodes":    "nodes:[]Node id:string",
	"Failure":  "errorCode:string errorMessage:string instanceErrorClass:int32",
	"Status":   "instanceState:int32 errorInfo:Failure",
	"Instance": "id:string status:Status",
	"List":     "instances:[]Instance",
	"Template": "nodeInfo:bytes nodeBytes:bytes",
}

// externalCalls gives the request and the reply of those that have any field.
var externalCalls = map[string][2]protoreflect.Name{
	"NodeGroups": {"Empty", "Groups"}, "NodeGroupForNode": {"OfNode", "OneGroup"}, "NodeGroupTargetSize": {"ID", "Size"},
	"NodeGroupIncreaseSize": {"Delta", "Empty"}, "NodeGroupDecreaseTargetSize": {"Delta", "Empty"},
	"NodeGroupDeleteNodes": {"Nodes", "Empty"}, "NodeGroupNodes": {"ID", "List"}, "NodeGroupTemplateNodeInfo": {"ID", "Template"},
}

func describeMessages(t *testing.T) protoreflect.MessageDescriptors {
	file := &descriptorpb.FileDescriptorProto{Name: new("test.proto"), Syntax: new("proto3")}
	for name, fields := range externalMessages {
		message := &descriptorpb.DescriptorProto{Name: &name}
		for i, text := range strings.Fields(fields) {
			name, kind, _ := strings.Cut(text, ":")
			field := &descriptorpb.FieldDescriptorProto{Name: &name, Number: new(int32(i + 1))}
			kind, repeated := strings.CutPrefix(kind, "[]")
			if repeated {
				field.Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
			}
			if scalar, found := descriptorpb.FieldDescriptorProto_Type_value["TYPE_"+strings.ToUpper(kind)]; found && externalMessages[kind] == "" {
				field.Type = descriptorpb.FieldDescriptorProto_Type(scalar).Enum()
			} else {
				field.Type, field.TypeName = descriptorpb.FieldDescriptorProto_TYPE_MESSAGE.Enum(), new("."+kind)
			}
			message.Field = append(message.Field, field)
		}
		file.MessageType = append(file.MessageType, message)
	}
	described, err := protodesc.NewFile(file, nil)
	if err != nil {
		t.Fatal(err)
	}
	return described.Messages()
}

// An autoscalerClient plays the cluster-autoscaler.
type autoscalerClient struct {
	t        *testing.T
	conn     *grpc.ClientConn
	messages protoreflect.MessageDescriptors
}

// tlsOf returns what the Secret among the manifests gives a client.
func tlsOf(t *testing.T, manifests string) *tls.Config {
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		var secret corev1.Secret
		if yaml.Unmarshal([]byte(document), &secret) != nil || secret.Kind != "Secret" {
			continue
		}
		pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
		config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
		if err != nil || !config.RootCAs.AppendCertsFromPEM(secret.Data["ca.crt"]) {
			t.Fatalf("the Secret cannot be used: %v", err)
		}
		return config
	}
	t.Fatalf("there is no Secret in:\n%s", manifests)
	return nil
}

func dialAsAutoscaler(t *testing.T, address string, transport credentials.TransportCredentials) autoscalerClient {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return autoscalerClient{t, conn, describeMessages(t)}
}

// call takes and gives JSON, without the fields that are zero.
func (c autoscalerClient) call(method, request string) (reply string, err error) {
	kinds, known := externalCalls[method]
	if !known {
		kinds = [2]protoreflect.Name{"Empty", "Empty"}
	}
	in, out := dynamicpb.NewMessage(c.messages.ByName(kinds[0])), dynamicpb.NewMessage(c.messages.ByName(kinds[1]))
	if err := protojson.Unmarshal([]byte(request), in); err != nil {
		c.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	if err := c.conn.Invoke(ctx, "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"+method, in, out); err != nil {
		return "", err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, []byte(protojson.Format(out)))
	return compact.String(), err
}

func (c autoscalerClient) must(method, request string) string {
	c.t.Helper()
	reply, err := c.call(method, request)
	if err != nil {
		c.t.Fatalf("%s %s: %v", method, request, err)
	}
	return reply
}

func (c autoscalerClient) answers(method, request, want string) {
	c.t.Helper()
	if reply := c.must(method, request); reply != want {
		c.t.Fatalf("%s %s gives %s, want %s", method, request, reply, want)
	}
}

func (c autoscalerClient) refuses(method, request, words string) {
	c.t.Helper()
	if reply, err := c.call(method, request); err == nil || !strings.Contains(err.Error(), words) {
		c.t.Fatalf("%s %s gives %s and %v, want an error with %q", method, request, reply, err, words)
	}
}

// awaits asks until the reply has some words so many times.
func (c autoscalerClient) awaits(method, request, words string, times int) string {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		reply, err := c.call(method, request)
		if err == nil && strings.Count(reply, words) == times {
			return reply
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("%s %s gives %s and %v, want %q %d times", method, request, reply, err, words, times)
		}
	}
}
