package server

import (
	"os"

	"github.com/paddock/paddock/internal/server/model"
)

func (s *Server) loadModels() (*model.Models, error) {
	return model.New(s.config.Models, string(s.dir), os.Getenv)
}
