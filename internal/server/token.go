package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/store"
)

// AdminTokenFile is where in the data folder the admin token is, if the server made it.
const AdminTokenFile = "admin-token"

// storedAdminToken reads the admin token from the data folder, making it on the first start.
func storedAdminToken(ctx context.Context, dataDir string, logger *slog.Logger) (string, error) {
	path := filepath.Join(dataDir, AdminTokenFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(store.NewSecret() + "\n")
		err = bucket.NewFolder(dataDir).Put(ctx, AdminTokenFile, strings.NewReader(string(text)))
	}
	if err != nil {
		return "", fmt.Errorf("load the admin token: %w", err)
	}
	token := strings.TrimSpace(string(text))
	if token == "" {
		return "", fmt.Errorf("%s is empty: delete it to have a new token made", path)
	}
	logger.Info("DELIVER_TOKEN is not set, so the admin token is the one on file", "path", path)
	return token, nil
}
