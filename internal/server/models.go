package server

import (
	"fmt"
	"os"

	"github.com/paddock/paddock/internal/server/model"
)

func (s *Server) loadModels() (*model.Models, error) {
	dir := string(s.dir)
	if s.local != nil {
		dir = string(s.config.Data) // for the credentials
	}
	models, err := model.New(s.config.Models, dir, os.Getenv)
	if id := s.config.Review.Model; err == nil && id != "" {
		if _, err := models.Info(id); err != nil {
			return nil, fmt.Errorf("review.%w", err)
		}
	}
	return models, err
}
